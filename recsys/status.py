"""Reads the results of the SQL functions recsys.status and recsys.problems."""

from dataclasses import dataclass
from datetime import datetime

from recsys.database import Connection, fetch_row, fetch_rows
from recsys.resources import load_queries
from recsys.results import build_from_row
from recsys.schema.revision import get_head_revision

query = load_queries(__file__)


@dataclass(frozen=True, slots=True)
class Problem:
    is_critical: bool
    problem: str
    fix: str


@dataclass(frozen=True, slots=True)
class Status:
    revision: str
    purchases: int
    ratings: int
    events: int
    catalogue_items: int
    rebuilt_at: datetime | None
    updated_at: datetime | None
    age_seconds: float | None
    running: str | None
    pending: int
    pending_since: datetime | None
    waiting_best_sellers: int
    items_without_fallback: float | None
    customers_without_fallback: float | None
    newest_order_at: datetime | None
    synced_at: datetime | None
    problems: list[Problem]

    @property
    def is_healthy(self) -> bool:
        return not any(problem.is_critical for problem in self.problems)


def read_status(connection: Connection, max_age: str, max_lag: str | None, max_silence: str) -> Status:
    """Returns the status. `max_age`, `max_lag` and `max_silence` are the intervals that recsys.problems takes."""
    rows = fetch_rows(connection, query("list_problems"), max_age=max_age, max_lag=max_lag, max_silence=max_silence)
    problems = [build_from_row(Problem, row) for row in rows]
    status_row = fetch_row(connection, query("get_status"))
    return build_from_row(Status, status_row, revision=get_head_revision(), problems=problems)
