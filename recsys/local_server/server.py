"""Creates, starts and stops the server.

RECSYS_HOME/server/          Accessible only to the current user. Its lock serializes commands.
RECSYS_HOME/server/cluster/  Owned by the server's account. Every server process inherits its lock, as `cluster_fd`.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import platformdirs
import psycopg
from psycopg.conninfo import make_conninfo
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from recsys.errors import RecsysError
from recsys.local_server.account import assign_to_server_account, get_current_account, is_root, run_as_server
from recsys.local_server.binaries import MIN_MAJOR_VERSION, find_binaries
from recsys.local_server.locks import lock_directory, open_directory, try_lock

_SUPERUSER = "postgres"
_PORT = 5432  # Used only in the socket's file name.
_MAX_SOCKET_DIRECTORY_BYTES = 85  # A Unix socket's path is limited to about 100 bytes.
_TIMEOUT_SECONDS = 600  # Crash recovery can take minutes.
_CONFIGURATION = f"""
listen_addresses = ''
port = {_PORT}
unix_socket_directories = '../socket'
unix_socket_permissions = 0700
timezone = 'UTC'
shared_buffers = 512MB
max_wal_size = 4GB
"""


class LocalServer:
    """The server under `home`, which defaults to RECSYS_HOME and then to the user's data directory."""

    def __init__(self, home: Path | None = None) -> None:
        home = home or Path(os.environ.get("RECSYS_HOME") or platformdirs.user_data_path("recsys"))
        self._server_directory = home.expanduser().absolute() / "server"
        self._cluster_directory = self._server_directory / "cluster"
        self._data_directory = self._cluster_directory / "data"
        self._socket_directory = self._cluster_directory / "socket"

    def has_cluster(self) -> bool:
        return self._data_directory.exists()

    def binaries(self) -> Path:
        if self.has_cluster():
            return find_binaries(int((self._data_directory / "PG_VERSION").read_text()))
        requested = os.environ.get("RECSYS_LOCAL_POSTGRES")
        if requested and not (requested.isdecimal() and int(requested) >= MIN_MAJOR_VERSION):
            raise RecsysError(
                f"RECSYS_LOCAL_POSTGRES must be a major version of at least {MIN_MAJOR_VERSION}, got {requested}."
            )
        return find_binaries(int(requested) if requested else None)

    def conninfo(self, database: str) -> str:
        host = str(self._socket_directory.resolve())
        # The empty hostaddr overrides PGHOSTADDR, which would redirect the connection to another server.
        return make_conninfo(host=host, hostaddr="", port=_PORT, user=_SUPERUSER, dbname=database)

    def start(self) -> None:
        """Creates the cluster if it is missing, and returns once the server accepts connections."""
        self._server_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with lock_directory(self._server_directory):
            self._cluster_directory.mkdir(mode=0o700, exist_ok=True)
            assign_to_server_account(self._cluster_directory)
            with open_directory(self._cluster_directory) as cluster_fd:
                self._wait_until_stopped_or_ready(cluster_fd)
                if try_lock(cluster_fd):
                    if not self.has_cluster():
                        self._create_cluster(cluster_fd)
                    self._launch_postmaster(cluster_fd)

    def stop(self) -> bool:
        """Stops the server, and returns whether it was running."""
        if not self.has_cluster():
            return False
        with lock_directory(self._server_directory), open_directory(self._cluster_directory) as cluster_fd:
            was_running = not try_lock(cluster_fd)
            if was_running:
                self._run_pg_ctl(cluster_fd, "stop", "--mode=fast")
            self._remove_socket_directory()
            return was_running

    def _wait_until_stopped_or_ready(self, cluster_fd: int) -> None:
        """A server that holds the lock but accepts no connections is starting up or shutting down."""
        conninfo = self.conninfo("postgres").encode()
        timeout = _TIMEOUT_SECONDS if self._socket_directory.exists() else 10
        retrying = Retrying(retry=retry_if_not_result(bool), stop=stop_after_delay(timeout), wait=wait_fixed(0.1))
        try:
            retrying(lambda: try_lock(cluster_fd) or psycopg.pq.PGconn.ping(conninfo) == psycopg.pq.Ping.OK)
        except RetryError:
            raise RecsysError("The local server is running but doesn't respond. Run: recsys local stop") from None

    def _get_accessible_path(self, cluster_fd: int) -> Path:
        """The server's account can't traverse root's home, so it reaches the cluster through the inherited fd."""
        return Path(f"/proc/self/fd/{cluster_fd}") if is_root() and sys.platform == "linux" else self._cluster_directory

    def _create_cluster(self, cluster_fd: int) -> None:
        staging = self._cluster_directory / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        options = (f"--username={_SUPERUSER}", "--encoding=UTF8", f"--locale={locale}", "--auth=reject")
        pgdata = self._get_accessible_path(cluster_fd) / staging.name
        self._run_binary(cluster_fd, "initdb", f"--pgdata={pgdata}", *options)
        with (staging / "postgresql.conf").open("a") as configuration:
            configuration.write(_CONFIGURATION)
        (staging / "pg_hba.conf").write_text("local all,replication all peer map=owner\n")
        (staging / "pg_ident.conf").write_text(f'owner "{get_current_account().pw_name}" {_SUPERUSER}\n')
        staging.rename(self._data_directory)

    def _launch_postmaster(self, cluster_fd: int) -> None:
        # Holding the cluster lock proves that the pid file is stale, even if its pid was reused after a reboot.
        (self._data_directory / "postmaster.pid").unlink(missing_ok=True)
        self._remove_socket_directory()
        socket_path = os.fsencode(self._socket_directory.resolve())
        if len(socket_path) > _MAX_SOCKET_DIRECTORY_BYTES or b"," in socket_path:
            self._socket_directory.symlink_to(tempfile.mkdtemp(prefix="recsys-", dir="/tmp"))
        else:
            self._socket_directory.mkdir(mode=0o700)
        assign_to_server_account(self._socket_directory)
        self._run_pg_ctl(cluster_fd, "start", f"--log={self._get_accessible_path(cluster_fd) / 'server.log'}")

    def _remove_socket_directory(self) -> None:
        path = self._socket_directory
        # rmtree rejects a symlink, so a symlink that another user creates in /tmp can't redirect it.
        shutil.rmtree(path.readlink() if path.is_symlink() else path, ignore_errors=True)
        path.unlink(missing_ok=True)

    def _run_pg_ctl(self, cluster_fd: int, *arguments: str) -> None:
        pgdata = self._get_accessible_path(cluster_fd) / self._data_directory.name
        self._run_binary(cluster_fd, "pg_ctl", *arguments, f"--pgdata={pgdata}", f"--timeout={_TIMEOUT_SECONDS}")

    def _run_binary(self, cluster_fd: int, name: str, *arguments: str) -> None:
        result = run_as_server([self.binaries() / name, *arguments], pass_fds=[cluster_fd])
        if result.returncode:
            log_path = self._cluster_directory / "server.log"
            raise RecsysError(f"The local server's {name} failed: {result.stderr.strip()}\nIts log is {log_path}")
