"""Mirrors user-owned source tables into the recsys schema."""
