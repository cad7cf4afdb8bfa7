"""Runs the snippets of docs/scheduling.md verbatim."""

import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import make_conninfo

from recsys.database import connect
from recsys.local_server.binaries import find_binaries
from recsys.schema.migrate import migrate
from tests.support.cluster import require_package, start_cluster, wait_until
from tests.support.database import Database
from tests.support.docs import extract_snippets

pytestmark = pytest.mark.slow


def read_snippet(language):
    [snippet] = extract_snippets("docs/scheduling.md", language)
    return snippet


def test_crontab_lines_run_in_minimal_environment(database, tmp_path):
    _, *jobs = read_snippet("crontab").replace("/opt/recsys/bin", str(Path(sys.executable).parent)).splitlines()
    for job in reversed(jobs):
        database.insert_buyers(2, "tent stove")
        environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "RECSYS_DATABASE_URL": database.conninfo}
        subprocess.run(["/bin/sh", "-c", job.split(maxsplit=5)[5]], env=environment, check=True)
    assert [line.split()[1] for line in (tmp_path / "recsys.log").read_text().splitlines()] == ["Built", "Refreshed"]


def test_pg_cron_jobs_run_from_another_database():
    require_package((find_binaries(None).parent / "lib/pg_cron.so").exists(), "postgresql-15-cron")
    with (
        start_cluster("shared_preload_libraries = pg_cron", "cron.host = '{directory}'", install=False) as server,
        server.open_database() as cron,
    ):
        cron.execute("CREATE DATABASE shop")
        migrate(conninfo := make_conninfo(server.conninfo, dbname="shop"))
        with connect(conninfo) as connection:
            database = Database(conninfo, connection)
            database.insert_synthetic_orders(3000, customers=300, items=60)
            database.rebuild()
            database.insert_buyers(2, "kite string")
            cron.execute("CREATE EXTENSION pg_cron;" + read_snippet("pg_cron"))
            wait_until(lambda: database.similar_to("kite", fallback=False) == ["string"], seconds=130)

            cron.execute("SELECT cron.alter_job(jobid, schedule => '* * * * *') FROM cron.job")
            succeeded = "SELECT count(DISTINCT jobid) FROM cron.job_run_details WHERE status = 'succeeded'"
            wait_until(lambda: cron.fetch_value(succeeded) == 3, seconds=130)
            assert database.fetch_column("SELECT kind FROM recsys.builds ORDER BY build_id")[:3] == [
                "rebuild",
                "refresh",
                "rebuild",
            ]
            assert not cron.execute("SELECT FROM cron.job_run_details WHERE status = 'failed'")
