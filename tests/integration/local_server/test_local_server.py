import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from recsys.database import connect, resolve_conninfo
from recsys.local_server.server import LocalServer

requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def fetch_value(db, statement):
    with connect(resolve_conninfo(db)) as connection:
        return connection.execute(statement).fetchone()[0]


@pytest.mark.slow
def test_concurrent_commands_start_one_private_server_that_restarts(run, tmp_path):
    modes = {directory: directory.stat().st_mode for directory in (tmp_path, *tmp_path.parents)}

    with ThreadPoolExecutor() as pool:
        list(pool.map(subprocess.check_output, [["recsys", "migrate"]] * 2))

    socket_directory = Path(conninfo_to_dict(resolve_conninfo())["host"])
    assert fetch_value("local:", "SHOW listen_addresses") == ""
    assert stat.S_IMODE(socket_directory.stat().st_mode) == 0o700
    assert {directory: directory.stat().st_mode for directory in modes} == modes
    assert 'no database "local:root_psql"' in run("--db", "local:root_psql", "rebuild").err

    run("settings", "neighbours=7")
    assert "Stopped" in run("local", "stop").out
    assert "not running" in run("local", "stop").out
    assert fetch_value("local:", "SELECT neighbours FROM recsys.settings") == 7


@pytest.mark.slow
def test_server_restarts_after_reboot_with_long_home_path(run, tmp_path, monkeypatch):
    home = tmp_path / ("it's a long, long name " * 5)
    monkeypatch.setenv("RECSYS_HOME", str(home))
    try:
        run("migrate")
        run("settings", "neighbours=7")
        pid_file = home / "server/cluster/data/postmaster.pid"
        pid, _, rest = pid_file.read_text().partition("\n")
        socket_directory = conninfo_to_dict(resolve_conninfo())["host"]

        # Simulates a reboot: the server is killed, /tmp is emptied, and another process reuses the pid.
        os.kill(int(pid), signal.SIGKILL)
        shutil.rmtree(socket_directory)
        pid_file.write_text(f"{os.getpid()}\n{rest}")

        assert fetch_value("local:", "SELECT neighbours FROM recsys.settings") == 7
    finally:
        LocalServer(home).stop()


@requires_root
def test_server_runs_as_unprivileged_user_and_rejects_others(postgres_bin_directory):
    # The child drops root after its imports, since this Python may live in root's home.
    # The filter makes lazy imports of the standard library eager, so that none is resolved after setuid.
    script = """
import sys
sys.set_lazy_imports_filter(lambda importer, name, fromlist: name.partition(".")[0] not in sys.stdlib_module_names)
import os, pwd, encodings.idna
from recsys.database import connect
from recsys.local_server.server import LocalServer
user = pwd.getpwnam("nobody")
os.setgid(user.pw_gid), os.setuid(user.pw_uid)
os.environ["PATH"] = sys.argv[1]
server = LocalServer()
server.start()
print(server.conninfo("postgres"), flush=True)
print(connect(server.conninfo("postgres")).execute("SELECT 1").fetchone(), flush=True)
sys.stdin.read()
server.stop()
"""
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, pwd.getpwnam("nobody").pw_uid, -1)
        command = [sys.executable, "-c", script, postgres_bin_directory]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=os.environ | {"RECSYS_HOME": home}, cwd="/", text=True, **pipes) as process:
            conninfo, query_output = process.stdout.readline(), process.stdout.readline()
            assert query_output == "(1,)\n"
            # Root bypasses the directory's permissions, so this exercises peer authentication.
            root_psql = subprocess.run(
                [postgres_bin_directory / "psql", "-d", conninfo, "-c", ""], capture_output=True, text=True
            )
            assert "Peer authentication failed" in root_psql.stderr
        assert process.returncode == 0
