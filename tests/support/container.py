"""Runs the tests' PostgreSQL server in a Docker container."""

import os
from contextlib import contextmanager

lazy from testcontainers.community.postgres import PostgresContainer


@contextmanager
def start_container():
    """Yields a superuser's URL."""
    image = f"postgres:{os.environ.get('RECSYS_LOCAL_POSTGRES', 18)}"
    with PostgresContainer(image, driver=None).with_command("postgres -c fsync=off") as postgres:
        yield postgres.get_connection_url()
