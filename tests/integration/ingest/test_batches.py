"""Batches and single writes apply erasures, merges, cancellations and idempotency keys as loads do."""

import psycopg
import pytest

from recsys import Repository
from tests.support.database import to_timestamp


@pytest.fixture
def repository(database):
    return Repository(database.connection)


def test_write_batch_applies_erasure_merge_and_cancellation(repository, fetch_rows):
    repository.forget_customer("ann")
    repository.merge_customers("visitor", "bob")
    repository.record_purchase("cat", "tent", order_id=3, purchased_at=to_timestamp(0))
    repository.cancel_order(3)
    repository.cancel_order(4)
    rows = [
        {"customer_id": customer_id, "item_id": "tent", "order_id": order_id, "purchased_at": to_timestamp(0)}
        for order_id, customer_id in enumerate(["ann", "visitor", "cat", "dan"], 1)
    ]

    repository.write_batch("purchases", 1, rows)

    assert fetch_rows(columns="customer_id, order_id") == [("bob", "2")]


def test_resent_return_and_impressions_count_once(repository, fetch_rows):
    repository.record_purchase("ann", "tent", order_id=1, quantity=3)
    impressions = [{"customer_id": "ann", "placement": "home", "item_ids": ["tent"]}] * 2

    for _ in range(2):
        assert repository.record_return(1, "tent", 1, batch_id="a") == 1
        assert repository.record_impressions(impressions, batch_id="a") == [1, 2]

    assert fetch_rows(columns="quantity") == [(-1,), (3,)]
    assert len(fetch_rows("impressions", "impression_id")) == 2
    with pytest.raises(psycopg.errors.UniqueViolation, match="already used"):
        repository.record_impressions(impressions[:1], batch_id="a")


def test_forget_customer_deletes_cancelled_order_and_return(database, repository):
    for order_id in ("order-71", "order-72"):
        repository.record_purchase("Ann@x.com", "tent", order_id=order_id, quantity=2, batch_id=order_id[-1])
    repository.cancel_order("order-71")
    repository.record_return("order-72", "tent", 1)

    repository.forget_customer("ann@x.com")

    assert not any(map(database.contains_text, ["ann@x.com", "order-71", "order-72"]))


def test_load_keeps_two_guest_receipts_with_one_number(database, load):
    header = "order_id,item_id,date\n"
    morning = header + "7,TEA,2024-01-01 09:00\n7,MILK,2024-01-01 09:00\n"
    evening = header + "7,TENT,2024-01-01 17:00\n7,MILK,2024-01-01 17:00\n"

    for content in (morning, evening, evening, morning):
        load(content)

    assert database.fetch_column(
        "SELECT array_agg(item_id ORDER BY item_id) FROM recsys.purchases GROUP BY order_id ORDER BY 1"
    ) == [["MILK", "TEA"], ["MILK", "TENT"]]
