"""The staff pages and the JSON API, served by `recsys serve`."""
