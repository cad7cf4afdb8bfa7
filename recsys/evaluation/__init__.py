"""Offline evaluation and model selection on a shop's history, in a scratch database."""
