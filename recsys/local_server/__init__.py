"""The private PostgreSQL server behind `local:NAME`."""
