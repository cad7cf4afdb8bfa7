"""Drops the schema, unless a user-owned object depends on it."""

from recsys.database import Connection, fetch_rows
from recsys.errors import RecsysError
from recsys.resources import load_queries

query = load_queries(__file__)


def check_no_dependents(connection: Connection) -> None:
    if dependents := fetch_rows(connection, query("list_user_dependents")):
        raise RecsysError(
            "Nothing was removed, because these objects of yours depend on recsys. Drop or move them first:\n"
            + "\n".join(f"  {dependent.description}" for dependent in dependents)
        )


def drop_schema(connection: Connection) -> None:
    with connection.transaction():
        check_no_dependents(connection)
        connection.execute(query("drop_schema"))
