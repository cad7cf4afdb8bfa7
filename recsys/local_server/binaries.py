"""Finds installed PostgreSQL binaries, or download_cache them from conda-forge."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs
lazy import rattler

from recsys.errors import RecsysError
from recsys.local_server.account import is_root, run_as_server
from recsys.local_server.locks import lock_directory

MIN_MAJOR_VERSION = 15
_DEFAULT_MAJOR_VERSION = 18  # Downloaded when no server is installed.
_BIN_DIRECTORY_PATTERNS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


def find_binaries(major: int | None) -> Path:
    """Returns the bin directory of version `major`, or of the newest installed version if `major` is None."""
    installed = {
        version: path for path in _iter_bin_directories() if (version := _get_major_version(path)) >= MIN_MAJOR_VERSION
    }
    major = major or max(installed, default=_DEFAULT_MAJOR_VERSION)
    return installed.get(major) or _download_binaries(major)


def _iter_bin_directories() -> Iterator[Path]:
    for pattern in _BIN_DIRECTORY_PATTERNS:
        yield from Path("/").glob(pattern)
    if executable := shutil.which("postgres"):
        yield Path(executable).resolve().parent


def _get_major_version(directory: Path) -> int:
    """Returns 0 if `directory` lacks a binary, or if the server's account can't execute them."""
    if not all((directory / name).exists() for name in ("initdb", "pg_ctl", "psql")):
        return 0
    try:
        version = re.search(r"\) (\d+)", run_as_server([directory / "postgres", "--version"]).stdout)
    except OSError:
        return 0
    return int(version[1]) if version else 0


def _download_binaries(major: int) -> Path:
    # The server's account can't read root's user cache.
    cache = platformdirs.site_cache_path("recsys") if is_root() else platformdirs.user_cache_path("recsys")
    prefix = cache / f"postgresql-{major}"
    completion_marker = prefix / "complete"
    previous_umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with lock_directory(cache):
            if not completion_marker.exists():
                print(f"Fetching PostgreSQL {major} from conda-forge for the local server.", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install_package(major, prefix))
                completion_marker.touch()
    finally:
        os.umask(previous_umask)
    return prefix / "bin"


async def _install_package(major: int, prefix: Path) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as download_cache:
        try:
            records = await rattler.solve(
                ["conda-forge"],
                [f"postgresql {major}.*"],
                gateway=rattler.Gateway(cache_dir=Path(download_cache, "index")),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, cache_dir=Path(download_cache, "packages"), show_progress=False)
        except Exception as error:  # rattler's errors have no narrower base class
            raise RecsysError(
                f"Could not fetch PostgreSQL {major}: {error}\nInstall it yourself, or name a database with --db."
            ) from error
