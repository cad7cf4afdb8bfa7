"""Shares the fixtures of the web integration tests."""

from tests.integration.web.conftest import camping_database, start_server

__all__ = ["camping_database", "start_server"]
