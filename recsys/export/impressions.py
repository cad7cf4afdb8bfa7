"""Buffers an export's impressions in a temporary file, so that they are recorded only if the export succeeds."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from recsys import CampaignRow, Repository
from recsys.database import Connection, connect, fetch_row
from recsys.resources import load_queries

query = load_queries(__file__)


class ImpressionRecorder:
    def __init__(self, connection: Connection, placement: str, spool: IO[str]) -> None:
        self._connection, self._placement, self._spool = connection, placement, spool
        self._started_at, self.has_experiment = fetch_row(connection, query("begin_recording"), placement=placement)

    def add_batch(self, customer_ids: Iterable[str], rows: Iterable[CampaignRow]) -> None:
        """Buffers an impression for each of `customer_ids`. One without `rows` counts too: it may be a control."""
        items_by_customer: dict[str, list[str]] = {customer_id: [] for customer_id in customer_ids}
        for row in rows:
            items_by_customer[row.customer_id].append(row.item_id)
        print(json.dumps(items_by_customer), file=self._spool)

    def record_impressions(self) -> int:
        """Stores the impressions of the customers who were not erased during the export, and returns their count."""
        self._spool.seek(0)
        connection, impression_count = self._connection, 0
        with connection.transaction():
            fetch_row(connection, query("lock_out_erasures"))
            for batch in map(json.loads, self._spool):
                erased = fetch_row(connection, query("filter_erased_ids"), ids=list(batch), since=self._started_at)
                impressions = [
                    {"customer_id": customer_id, "placement": self._placement, "item_ids": item_ids}
                    for customer_id, item_ids in batch.items()
                    if customer_id not in erased.ids
                ]
                impression_count += len(Repository(connection).record_impressions(impressions))
        return impression_count


@contextmanager
def open_impression_recorder(conninfo: str, placement: str) -> Iterator[ImpressionRecorder]:
    with connect(conninfo) as connection, TemporaryFile("w+") as spool:
        yield ImpressionRecorder(connection, placement, spool)
