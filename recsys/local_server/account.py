"""The operating-system account that runs the server."""

import os
import pwd
import subprocess
from collections.abc import Sequence
from pathlib import Path

from recsys.errors import RecsysError


def is_root() -> bool:
    return os.geteuid() == 0


def get_current_account() -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(os.geteuid())
    except KeyError:
        raise RecsysError(
            f"PostgreSQL can't run as user id {os.geteuid()}, which has no name. Name another database with --db."
        ) from None


def _get_server_account() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root, so root's server runs as nobody."""
    return pwd.getpwnam("nobody") if is_root() else get_current_account()


def assign_to_server_account(path: Path) -> None:
    if is_root():
        account = _get_server_account()
        os.chown(path, account.pw_uid, account.pw_gid)


def run_as_server(command: Sequence[str | Path], pass_fds: Sequence[int] = ()) -> subprocess.CompletedProcess[str]:
    """Runs `command` as the server's account. It inherits the file descriptors in `pass_fds`."""
    account = _get_server_account()
    return subprocess.run(
        command,
        user=account.pw_uid if is_root() else None,
        group=account.pw_gid if is_root() else None,
        extra_groups=[] if is_root() else None,
        cwd="/",
        env={"PATH": os.defpath},  # The server outlives this process, and must not inherit secrets or PG* variables.
        pass_fds=pass_fds,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
