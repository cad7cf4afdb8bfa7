"""Temporary servers for crash, replication and pooling tests. Each listens on a socket in a private directory."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from recsys.database import connect
from recsys.local_server.account import assign_to_server_account, run_as_server
from recsys.local_server.binaries import find_binaries
from recsys.schema.migrate import migrate
from tests.support.database import Database


def wait_until(condition, seconds=60):
    """Polls `condition` and returns its first truthy result. Raises RetryError after `seconds`."""
    return Retrying(retry=retry_if_not_result(bool), stop=stop_after_delay(seconds), wait=wait_fixed(0.05))(condition)


def is_accepting_connections(conninfo):
    return psycopg.pq.PGconn.ping(conninfo.encode()) == psycopg.pq.Ping.OK


def require_package(is_installed, package):
    """Skips the test unless `is_installed`, or fails it in CI."""
    if not is_installed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Debian's {package}")


@contextmanager
def create_private_directory():
    # The server's account can't access pytest's tmp_path.
    with tempfile.TemporaryDirectory(prefix="recsys-test-", dir="/tmp") as directory:
        assign_to_server_account(Path(directory))
        yield Path(directory)


def run_as_server_checked(*command):
    result = run_as_server(command)
    assert result.returncode == 0, result.stderr


class Cluster:
    def __init__(self, directory, postgres_bin_directory, port):
        self.directory, self.data, self.programs = directory, directory / "data", postgres_bin_directory
        self.conninfo = make_conninfo(host=str(directory), port=port, user="postgres", dbname="postgres")

    def start(self):
        run_as_server_checked(self.programs / "pg_ctl", "start", "-D", self.data, "-l", self.directory / "log")

    def crash(self):
        run_as_server_checked(self.programs / "pg_ctl", "stop", "-D", self.data, "--mode=immediate")

    @contextmanager
    def open_database(self):
        with connect(self.conninfo) as connection:
            yield Database(self.conninfo, connection)


@contextmanager
def start_cluster(*settings, standby_of=None, install=True, port=5432):
    """Yields a Cluster whose postgresql.conf includes `settings`. With `install`, the schema is migrated."""
    with create_private_directory() as directory:
        server = Cluster(directory, find_binaries(None), port)
        if standby_of:
            run_as_server_checked(
                server.programs / "pg_basebackup", "-d", standby_of.conninfo, "-D", server.data, "-R", "-cfast"
            )
        else:
            run_as_server_checked(
                server.programs / "initdb", "-D", server.data, "-U", "postgres", "-E", "UTF8", "-A", "trust", "-N"
            )
        with (server.data / "postgresql.conf").open("a") as file:
            lines = [
                "listen_addresses = ''",
                f"unix_socket_directories = '{directory}'",
                f"port = {port}",
                "fsync = off",
            ]
            print(*lines, *(line.format(directory=directory) for line in settings), sep="\n", file=file)
        server.start()
        try:
            if install and not standby_of:
                migrate(server.conninfo)
            yield server
        finally:
            server.crash()


@contextmanager
def start_pgbouncer(server):
    """Yields the conninfo of a PgBouncer for `server`, in transaction mode with four connections."""
    executable = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    require_package(executable, "pgbouncer")
    with create_private_directory() as directory:
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host={server.directory} port=5432 user=postgres\n"
            f"[pgbouncer]\nunix_socket_dir = {directory}\nlisten_port = 6432\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nmin_pool_size = 4\nserver_round_robin = 1\n"
            f"logfile = {directory}/log\npidfile = {directory}/pid\n"
        )
        run_as_server_checked(executable, "--daemon", directory / "pgbouncer.ini")
        conninfo = make_conninfo(server.conninfo, host=str(directory), port=6432)
        try:
            wait_until(lambda: is_accepting_connections(conninfo))
            yield conninfo
        finally:
            os.kill(int((directory / "pid").read_text()), signal.SIGKILL)


@contextmanager
def start_process(*command, **options):
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
