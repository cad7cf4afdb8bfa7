"""A temporary copy of a shop's data, in which the schema recsys holds only the training rows."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

import psycopg
from psycopg import sql

from recsys.database import Connection, connect, fetch_row, resolve_conninfo, set_safe_search_path
from recsys.errors import RecsysError
from recsys.ingest.inputs import open_mapped_files
from recsys.ingest.load import load
from recsys.ingest.options import LoadOptions
from recsys.model.build import rebuild
from recsys.model.engines import EngineName
from recsys.resources import load_queries
from recsys.schema.migrate import migrate
from recsys.schema.revision import require_current_schema
from recsys.settings import read_settings, update_settings
from recsys.tuning.stored import Weights, read_weights, store_tuning
from recsys.watchdog import execute_on_exit
lazy from recsys.local_server.databases import create_temporary_database

query = load_queries(__file__)


@dataclass(frozen=True)
class Split:
    """Selects the test rows: those in (`since`, `until`], those of the test file, or a tenth by hash."""

    kind: Literal["time", "file", "hash"]
    since: datetime | None = None
    until: datetime | None = None

    def __str__(self) -> str:
        if self.since is None:
            return "the test file" if self.kind == "file" else "a tenth of the training file"
        suffix = f", until {self.until:%Y-%m-%d %H:%M}" if self.until else ""
        return f"the rows after {self.since:%Y-%m-%d %H:%M}{suffix}"


class ScratchDatabase:
    """Holds all rows in the schema recsys_scratch. `weights` are the ranking weights that each rebuild stores."""

    def __init__(self, conninfo: str, connection: Connection) -> None:
        self.conninfo = conninfo
        self.connection = connection
        self.weights: Weights = {}

    def copy_from(self, source_conninfo: str, *, include_rows: bool = True) -> None:
        """Copies the settings, the weights and, with `include_rows`, the data, from one read-only snapshot.

        Numbers replace the customer and order ids, because an erasure in the source database can't reach this one.
        """
        with connect(source_conninfo) as source:
            source.read_only, source.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            with source.transaction():
                require_current_schema(source)
                set_safe_search_path(source)
                source.execute(query("configure_export"))
                self.update_settings({setting.name: setting.value for setting in read_settings(source)})
                self.weights = read_weights(source)
                for table in ("purchases", "ratings", "events", "items") if include_rows else ():
                    self._copy_table(source, table)

    def load_files(self, train_path: str, test_path: str, options: LoadOptions) -> None:
        """Loads a fixed split from `train_path` and `test_path`, as `recsys load` does with `options`."""
        for path, in_test_file in ((train_path, False), (test_path, True)):
            with open_mapped_files([path], options, lambda _: None) as mappings:
                load(self.conninfo, mappings, options)
            self.connection.execute(query("save_loaded_rows"), {"in_test_file": in_test_file})
            self.connection.execute(query("clear_split"))

    def read_settings(self) -> dict[str, Any]:
        return {setting.name: setting.value for setting in read_settings(self.connection)}

    def update_settings(self, values: dict[str, Any]) -> None:
        as_text = {name: None if value is None else str(value) for name, value in values.items()}
        update_settings(self.connection, as_text)

    def find_time_split(self, start: float, end: float | None = None) -> Split | None:
        """Returns the period between the timestamp quantiles `start` and `end`, or None if no row is later."""
        timestamps = fetch_row(self.connection, query("time_quantiles"), quantiles=[start, end or 1.0, 1.0]).timestamps
        since, until, latest = timestamps or (None, None, None)
        return None if since in (None, latest) else Split("time", since, until if end else None)

    def apply_split(self, split: Split) -> None:
        """Discards the model, and replaces the training and test rows with those of `split`."""
        with self.connection.transaction():
            set_safe_search_path(self.connection)
            self.connection.execute(query("clear_split"))
            self.connection.execute(query("split_rows"), asdict(split))
        self.connection.execute(query("analyze_split"))

    def rebuild(self, engine: EngineName = "sql") -> float:
        """Builds the model with `engine`, and returns the duration in seconds."""
        build = rebuild(self.conninfo, force=True, engine=engine)
        if self.weights:  # Recomputes the embeddings: those of the source database would leak the test period.
            store_tuning(self.connection, self.weights)
        return (build.finished_at - build.started_at).total_seconds()

    def _copy_table(self, source: Connection, table: str) -> None:
        select = sql.SQL("WITH customer_numbers AS ({}\n) SELECT * FROM ({}\n) AS exported").format(
            sql.SQL(query("customer_numbers")), sql.SQL(query(f"export_{table}"))
        )
        description = source.execute(select + sql.SQL(" LIMIT 0")).description or []
        columns = sql.SQL(", ").join(sql.Identifier(column.name) for column in description)
        target_table = sql.Identifier("recsys_scratch", table)
        with (
            source.cursor().copy(sql.SQL("COPY ({}) TO STDOUT").format(select)) as reader,
            self.connection.cursor().copy(sql.SQL("COPY {} ({}) FROM STDIN").format(target_table, columns)) as writer,
        ):
            for data in reader:
                writer.write(data)


@contextmanager
def open_scratch_database(db: str | None = None) -> Iterator[ScratchDatabase]:
    """Installs recsys in `db`, or else in a temporary database on the local server, and drops it on exit."""
    database = nullcontext(resolve_conninfo(db)) if db else create_temporary_database()
    with database as conninfo, connect(conninfo) as connection:
        if fetch_row(connection, query("has_schemas")).has_schemas:
            raise RecsysError("--scratch must be a database without a recsys schema: an evaluation replaces its rows.")
        with execute_on_exit(conninfo, query("drop_schemas")) if db else nullcontext():
            migrate(conninfo)
            connection.execute(query("create_scratch_schema"))
            connection.execute(query("configure_session"))
            yield ScratchDatabase(conninfo, connection)
