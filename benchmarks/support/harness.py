"""Runs a temporary PostgreSQL server for a benchmark, and measures the time and memory of processes."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from recsys.database import connect, resolve_conninfo
from recsys.local_server.server import LocalServer
from recsys.schema.migrate import migrate

RECSYS = [sys.executable, "-m", "recsys"]
_database_counter = count()


@dataclass(frozen=True, order=True)
class ResourceUsage:
    """The wall time and peak memory of a process, and the peak private memory of the server while it ran."""

    seconds: float
    client_megabytes: float
    server_megabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.client_megabytes:.0f} MB, and {self.server_megabytes:.0f} MB in the server"


def parse_arguments(description, **defaults):
    """Parses the data directory, and one option for each of `defaults`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_directory", type=Path, help="the public data sets (see docs/development.md)")
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    return parser.parse_args()


@contextmanager
def start_temporary_server():
    """Starts the local server with a temporary directory as RECSYS_HOME, and yields that directory."""
    with tempfile.TemporaryDirectory(prefix="recsys-bench-") as temp_directory:
        os.environ["RECSYS_HOME"] = temp_directory
        try:
            with connect(resolve_conninfo("local:", create=True)) as connection:
                print("PostgreSQL", connection.info.parameter_status("server_version"), f"on {os.cpu_count()} cores")
            yield Path(temp_directory)
        finally:
            LocalServer().stop()


@contextmanager
def create_installed_database():
    """Yields the conninfo of a new database with the schema recsys, and drops it on exit."""
    conninfo = resolve_conninfo(f"local:bench{next(_database_counter)}", create=True)
    migrate(conninfo)
    with connect(conninfo) as connection:
        name = connection.info.dbname
    yield conninfo
    with connect(resolve_conninfo("local:")) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def find_program(name):
    """Returns the path of the PostgreSQL client program `name`."""
    return LocalServer().binaries() / name


def time_call(function, *arguments, **keywords):
    """Returns the wall time of one call of `function`, in seconds."""
    started_at = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - started_at


def measure_process(*command):
    """Runs `command` and returns its ResourceUsage. Exits if it fails."""
    # Linux counts the parent's memory at the fork towards the child's peak, so a small process is the parent.
    launcher = (
        "import resource, subprocess, sys, time; started_at = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started_at, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments, server_megabytes = [sys.executable, "-S", "-c", launcher, *map(str, command)], 0
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            server_megabytes = max(server_megabytes, _read_server_megabytes())
            time.sleep(0.1)
        if process.returncode:
            sys.exit(process.returncode)
        seconds, kilobytes = map(float, process.stdout.read().split())
    return ResourceUsage(seconds, kilobytes / 1024, server_megabytes)


def measure_peer_pipeline(conninfo, peer, *list_kinds):
    """Measures the library `peer` building the tables of `list_kinds`: "similar", "together" or both."""
    module = "benchmarks.support.peer_pipeline"
    return measure_process(sys.executable, "-m", module, find_program("psql"), conninfo, peer, *list_kinds)


def measure_rebuild(conninfo, engine="sql"):
    """Measures `recsys rebuild` with `engine`."""
    return measure_process(*RECSYS, "--db", conninfo, "rebuild", f"--engine={engine}")


def _read_server_megabytes():
    """Sums the resident memory of the server's processes, without shared memory. Linux only."""
    [pid_file] = Path(os.environ["RECSYS_HOME"]).glob("server/*/data/postmaster.pid")
    pid, kilobytes = pid_file.read_text().split()[0], 0
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(OSError):
            kilobytes += sum(map(int, re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{child}/status").read_text())))
    return kilobytes / 1024
