"""Fits and stores ranking weights and item embeddings. `recsys.evaluation.model_selection` runs and tests the fit."""
