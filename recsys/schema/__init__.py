"""Installs, upgrades and checks the schema."""
