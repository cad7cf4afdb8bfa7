"""The temporary table that holds one sheet's rows during a load."""

from typing import Any

from psycopg import sql

from recsys.database import Connection, fetch_row, fetch_rows
from recsys.ingest.parsing.records import RecordStream
from recsys.ingest.progress import ProgressReporter
from recsys.resources import load_queries

query = load_queries(__file__)


class StagingTable:
    """Copies `stream` into pg_temp.staged. Its methods run the query called `name`, with `parameters`."""

    def __init__(self, connection: Connection, stream: RecordStream, progress: ProgressReporter) -> None:
        self.report = stream.report
        self.columns = stream.columns
        self._has_stale_totals = True
        self._connection = connection
        self._progress = progress

        self.execute("create_staging_tables")
        columns = sql.SQL(", ").join(map(sql.Identifier, stream.columns))
        with connection.cursor().copy(sql.SQL("COPY pg_temp.staged ({}) FROM STDIN CSV").format(columns)) as copy:
            for chunk in stream:
                progress.activity = f"{self.report.name}: {self.report.read:,} rows read"
                copy.write(chunk)
        self.execute("analyze_staged_rows")

    def execute(self, name: str, **parameters: object) -> int:
        return self._connection.execute(self._start_step(name), parameters or None).rowcount

    def fetch_rows(self, name: str, **parameters: object) -> list[Any]:
        return fetch_rows(self._connection, self._start_step(name), **parameters)

    def fetch_row(self, name: str, **parameters: object) -> Any:
        return fetch_row(self._connection, self._start_step(name), **parameters)

    def modify(self, name: str, **parameters: object) -> int:
        """Like `execute`, for a query that changes staged rows and so invalidates the totals."""
        row_count = self.execute(name, **parameters)
        self.mark_modified(row_count)
        return row_count

    def mark_modified(self, row_count: int) -> None:
        """Invalidates the totals unless `row_count` is 0."""
        self._has_stale_totals |= row_count > 0

    def refresh_totals(self) -> None:
        """Recomputes order_totals and customer_totals if staged rows have changed."""
        if self._has_stale_totals:
            self.execute("compute_order_totals")
            self._has_stale_totals = False

    def _start_step(self, name: str) -> str:
        self._progress.activity = f"{self.report.name}: {self.report.read:,} rows read; {name.replace('_', ' ')}"
        return query(name)
