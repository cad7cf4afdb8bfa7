"""Builds the model: the rebuild, the refresh, and the segments of the cluster baseline."""
