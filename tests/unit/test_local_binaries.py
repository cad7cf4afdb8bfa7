import os

from recsys.local_server.binaries import find_binaries
from tests.support.cluster import create_private_directory


def test_find_binaries_prefers_newest_installed_major_version(monkeypatch):
    with create_private_directory() as directory:
        for program in ("postgres", "initdb", "pg_ctl", "psql"):
            (directory / program).write_text("#!/bin/sh\necho 'postgres (PostgreSQL) 99.1'\n")
            (directory / program).chmod(0o755)
        monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")

        assert find_binaries(None) == find_binaries(99) == directory.resolve()


def test_local_server_rejects_unsupported_major_version(run, monkeypatch):
    monkeypatch.setenv("RECSYS_LOCAL_POSTGRES", "14")

    assert "must be a major version of at least 15, got 14" in run("migrate").err
