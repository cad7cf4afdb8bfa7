"""Compares a database's revision with the package's. It avoids Alembic, which is slow to import."""

from recsys.database import Connection, fetch_row
from recsys.errors import SchemaError
from recsys.resources import MIGRATIONS, load_queries
from recsys.schema.sources import compute_checksum

query = load_queries(__file__)


def list_known_revisions() -> list[str]:
    return sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def get_head_revision() -> str:
    return list_known_revisions()[-1]


def get_installed_revision(connection: Connection) -> str | None:
    """Returns None if the schema is not installed. Raises SchemaError if it is newer than the package."""
    if not connection.execute(query("has_version_table")).fetchone():
        return None
    row = connection.execute(query("get_installed_revision")).fetchone()
    if row and row[0] not in list_known_revisions():
        raise SchemaError(
            f"The schema is at revision {row[0]}, and this version knows only up to {get_head_revision()}. "
            "Upgrade the recsys package."
        )
    return str(row[0]) if row else None


def has_current_routines(connection: Connection) -> bool:
    return bool(fetch_row(connection, query("get_installed_checksum")).checksum == compute_checksum())


def require_current_schema(connection: Connection) -> None:
    """Raises SchemaError unless the revision and the routines on `connection` match the package's."""
    installed, head = get_installed_revision(connection), get_head_revision()
    if installed is None:
        raise SchemaError(f'The database "{connection.info.dbname}" has no recsys schema. Run: recsys migrate')
    if installed != head:
        raise SchemaError(f"The schema is at revision {installed} and this version needs {head}. Run: recsys migrate")
    if not has_current_routines(connection):
        raise SchemaError("The schema's functions are from another version of recsys. Run: recsys migrate")
