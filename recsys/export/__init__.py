"""Streams many customers' lists to a file or a table."""
