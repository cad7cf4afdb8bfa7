"""Starts one PostgreSQL server per session, and gives each test a clone of an installed template database."""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

from recsys.cli import main
from recsys.database import connect
from recsys.local_server.binaries import find_binaries
from recsys.local_server.server import LocalServer
from recsys.schema.migrate import migrate
from tests.support.container import start_container
from tests.support.database import Database

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def is_docker_available():
    return shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The conninfo of a superuser on the test server."""
    if url := os.environ.get("RECSYS_TEST_DATABASE_URL"):
        yield url
    elif is_docker_available():
        with start_container() as url:
            yield url
    else:
        local_server = LocalServer(tmp_path_factory.mktemp("home"))
        local_server.start()
        with connect(local_server.conninfo("postgres")) as admin:
            admin.execute("ALTER SYSTEM SET fsync = off")
            admin.execute("SELECT pg_reload_conf()")
        yield local_server.conninfo("postgres")
        local_server.stop()


@pytest.fixture(scope="session")
def postgres_bin_directory(server):
    """The directory of the psql and pg_dump that match the server's version."""
    with connect(server) as admin:
        return find_binaries(admin.info.server_version // 10000)


@pytest.fixture(scope="session")
def create_database(server):
    @contextmanager
    def create_from_template(template="template0", options=""):
        name = f"recsys_test_{uuid.uuid4().hex}"
        with connect(server) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {options}")
            try:
                yield make_conninfo(server, dbname=name)
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    return create_from_template


@pytest.fixture(scope="session")
def clone_database(create_database):
    @contextmanager
    def clone_template():
        with create_database(template) as conninfo, connect(conninfo) as connection:
            yield Database(conninfo, connection)

    with create_database() as conninfo:
        migrate(conninfo)
        with connect(conninfo) as connection:
            template = connection.info.dbname
        yield clone_template


@pytest.fixture
def create_role(server):
    """Roles are cluster-wide, so database fixtures depend on this one, which drops the roles after the databases."""
    roles = []

    def create_unique_role():
        roles.append(f"recsys_test_{uuid.uuid4().hex}")
        admin.execute(f"CREATE ROLE {roles[-1]}")
        return roles[-1]

    with connect(server) as admin:
        yield create_unique_role
        for role in roles:
            admin.execute(f"DROP ROLE {role}")


@pytest.fixture
def database(create_role, clone_database):
    with clone_database() as database:
        yield database


@pytest.fixture
def empty_database(create_role, create_database):
    with create_database() as conninfo:
        yield conninfo


@pytest.fixture(scope="session")
def data_directory():
    directory = Path(os.environ.get("RECSYS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("needs the public data sets: set RECSYS_TEST_DATA to their directory (see docs/development.md)")
    return directory.absolute()


@pytest.fixture(autouse=True)
def _isolate_environment(tmp_path, monkeypatch):
    """Keeps tests from using the developer's own database, local server and working directory."""
    monkeypatch.delenv("RECSYS_DATABASE_URL", raising=False)
    monkeypatch.setenv("RECSYS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    yield
    LocalServer(tmp_path / "home").stop()


@dataclass
class CommandResult:
    code: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command line in this process."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["recsys", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture
def cli(run, database):
    """Like `run`, with --db set to the `database` fixture."""
    return lambda *arguments: run("--db", database.conninfo, *arguments)
