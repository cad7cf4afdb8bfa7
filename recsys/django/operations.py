"""Django migration operations. They run on a separate connection, so they see only committed changes."""

from typing import Any

from django.db import router
from django.db.migrations.operations.base import Operation

from recsys.client.adapters import django_adapter
from recsys.database import connect
from recsys.schema.migrate import migrate
from recsys.sync.presets import resolve_sources
from recsys.sync.procedures import connect_sources, disconnect


class _SeparateConnectionOperation(Operation):
    reduces_to_sql = False

    def state_forwards(self, app_label: str, state: Any) -> None:
        """Does nothing: the recsys tables are not Django models."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if router.allow_migrate(schema_editor.connection.alias, app_label):
            self.apply(django_adapter.get_conninfo(schema_editor.connection))

    def database_backwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if router.allow_migrate(schema_editor.connection.alias, app_label):
            self.undo(django_adapter.get_conninfo(schema_editor.connection))

    def apply(self, conninfo: str) -> None:
        raise NotImplementedError

    def undo(self, conninfo: str) -> None:
        """Does nothing by default: reversing a migration must not delete data."""


class Install(_SeparateConnectionOperation):
    """Installs or upgrades the schema, like `recsys migrate`. `subscribers_ready` is its --subscribers-ready flag."""

    def __init__(self, *, subscribers_ready: bool = False) -> None:
        self.subscribers_ready = subscribers_ready

    def apply(self, conninfo: str) -> None:
        migrate(conninfo, subscribers_ready=self.subscribers_ready)

    def describe(self) -> str:
        return "Install or upgrade the schema recsys"


class Connect(_SeparateConnectionOperation):
    """Registers the source tables, like `recsys connect`.

    `platform` is a preset's name or file. `purchases`, `items` and `ratings` are each a view, a table or a SELECT.
    """

    def __init__(
        self,
        platform: str | None = None,
        *,
        purchases: str | None = None,
        items: str | None = None,
        ratings: str | None = None,
    ) -> None:
        self.platform, self.sources = platform, {"purchases": purchases, "items": items, "ratings": ratings}

    def apply(self, conninfo: str) -> None:
        with connect(conninfo) as connection:
            connect_sources(connection, resolve_sources(self.platform, self.sources))

    def undo(self, conninfo: str) -> None:
        with connect(conninfo) as connection:
            disconnect(connection)

    def describe(self) -> str:
        return "Connect recsys to the shop's tables"
