"""Installs and upgrades the schema. Alembic is configured in code, independently of a host app's Alembic."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psycopg
from alembic import op
from psycopg.errors import DeadlockDetected, LockNotAvailable, ObjectInUse
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from recsys.database import Connection, connect
from recsys.errors import RecsysError
from recsys.resources import load_queries
from recsys.schema.revision import get_head_revision, get_installed_revision, has_current_routines, list_known_revisions
from recsys.schema.script import generate_upgrade_statements

query = load_queries(__file__)


@dataclass(frozen=True)
class MigrationResult:
    previous_revision: str | None
    has_changed: bool


def migrate(conninfo: str, *, wait_seconds: float = 60, subscribers_ready: bool = False) -> MigrationResult:
    """Migrates `conninfo`, waiting `wait_seconds` for locks. `subscribers_ready` skips the check for publications."""

    def upgrade_schema() -> MigrationResult:
        revision = get_installed_revision(connection)
        is_current = revision == get_head_revision() and has_current_routines(connection)
        if not is_current:
            connection.execute(generate_upgrade_statements(revision, wait_seconds, subscribers_ready))
        return MigrationResult(revision, has_changed=not is_current)

    with connect(conninfo) as connection:
        if connection.info.server_version < 150000:
            raise RecsysError(f"recsys needs PostgreSQL 15 or newer, not {connection.info.server_version // 10000}.")
        result = _run_with_lock_retry(connection, wait_seconds, upgrade_schema)
        try:
            _run_with_lock_retry(connection, wait_seconds, lambda: connection.execute(query("drop_retired")))
        except psycopg.Error as error:
            raise RecsysError(
                "The schema is upgraded and works, but the objects that it replaced could not be dropped: "
                f"{error.diag.message_primary or error}\nFix that, then run recsys migrate again."
            ) from None
    return result


def generate_migration_sql(from_revision: str | None, *, wait_seconds: float, subscribers_ready: bool) -> str:
    """Returns the script that `migrate` runs on a database at `from_revision`, or on an empty one if that is None."""
    if from_revision is not None and from_revision not in list_known_revisions():
        raise RecsysError(f"--from must be one of {', '.join(list_known_revisions())}, not {from_revision}.")
    transactions = [generate_upgrade_statements(from_revision, wait_seconds, subscribers_ready)]
    if from_revision:
        transactions.append(query("drop_retired") + ";")
    return "\n".join(f"BEGIN;\n{query('begin_migration')};\n{body}\nCOMMIT;\n" for body in transactions)


def run_script(path: Path) -> None:
    """Emits the file at `path` verbatim from a revision. op.execute would parse its colons as bind parameters."""
    op.get_context().impl.static_output(path.read_text("utf-8"))


def _run_with_lock_retry[T](connection: Connection, timeout_seconds: float, action: Callable[[], T]) -> T:
    """Runs `action` in a transaction that rolls back and retries on a lock conflict, so that it blocks no queries."""

    def run_transaction() -> T:
        with connection.transaction():
            connection.execute(query("begin_migration"))
            return action()

    on_conflict = retry_if_exception_type((ObjectInUse, LockNotAvailable, DeadlockDetected))
    retrying = Retrying(retry=on_conflict, stop=stop_after_delay(timeout_seconds), wait=wait_fixed(2), reraise=True)
    try:
        return retrying(run_transaction)
    except LockNotAvailable, DeadlockDetected:
        raise RecsysError(
            "Another transaction holds a lock on a table or view that must change. "
            "Run recsys migrate again when it has ended, or give it a longer --wait."
        ) from None
