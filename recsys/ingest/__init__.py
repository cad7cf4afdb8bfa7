"""Loads files and query results in one transaction: read, detect columns, parse, stage, store."""
