"""Applies a load's queued changes to `recsys.items` in short batches, so that row locks never block a checkout."""

from typing import Any

from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

from recsys.database import Connection, fetch_row
from recsys.ingest.progress import ProgressReporter
from recsys.resources import load_queries

query = load_queries(__file__)

_MAX_ITEMS_BEFORE_COMMIT = 1000
_LOCK_TIMEOUT_SECONDS = 60


def apply_before_commit(connection: Connection) -> None:
    """Applies the first changes in the open transaction of `connection`, so that a small load is fully atomic."""
    item_count = 0
    while item_count < _MAX_ITEMS_BEFORE_COMMIT and (applied_count := _apply_batch(connection).applied):
        item_count += applied_count


def apply_after_commit(connection: Connection, progress: ProgressReporter) -> None:
    """Applies the rest, one transaction per batch. Logs to `progress` and returns if items stay locked."""
    retry_while_locked = Retrying(
        retry=retry_if_result(lambda batch: batch.remain and not batch.applied),
        wait=wait_fixed(0.1),
        stop=stop_after_delay(_LOCK_TIMEOUT_SECONDS),
    )
    item_count = 0
    try:
        progress.activity = "writing the catalogue"
        while (batch := retry_while_locked(_apply_batch, connection)).remain:
            item_count += batch.applied
            progress.activity = f"writing the catalogue: {item_count:,} items"
    except RetryError:
        progress.log("An open transaction has locked items that this load changes. The next load will write them.")


def _apply_batch(connection: Connection) -> Any:
    return fetch_row(connection, query("apply_item_changes"))
