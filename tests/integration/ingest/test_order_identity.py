"""Cancellations and returns stay with their own order, when numbers collide or the order changes its id or customer."""

import psycopg
import pytest

from tests.support.source_tables import SourceTables

MORNING, EVENING = "2024-01-01 09:00Z", "2024-01-01 17:00Z"
HEADER = "order_id,customer_id,item_id,quantity,purchased_at\n"


@pytest.fixture
def record_purchase(database):
    """Records `quantity` units of item 1 in order 7."""
    return lambda customer_id, purchased_at, quantity=1: database.call(
        "record_purchase", customer_id, "1", "7", quantity, purchased_at
    )


@pytest.fixture
def list_lines(database):
    return lambda: database.fetch_column(
        "SELECT concat_ws(' ', order_id, customer_id, item_id, 'x' || quantity) COLLATE \"C\" "
        "FROM recsys.purchases ORDER BY 1"
    )


def test_early_cancellation_applies_to_one_order(database, record_purchase, list_lines):
    database.call("cancel_order", "7")
    for customer_id, purchased_at in [("ann", MORNING), ("bob", EVENING), ("ann", MORNING)]:
        record_purchase(customer_id, purchased_at)
    assert list_lines() == ["7 bob 1 x1"]


def test_early_cancellation_for_customer_never_matches_guest(database, record_purchase, list_lines):
    database.call("cancel_order", "7", customer_id="ann")
    record_purchase(None, MORNING)
    database.call("forget_customer", "ann")
    record_purchase(None, EVENING)
    assert list_lines() == ["7 ~2 1 x1", "7 ~3 1 x1"]


def test_cancel_order_fails_for_two_guests_with_one_id(database):
    for days in (0.5, 1.5):
        database.insert_order("1", order_id="7", on=days)
    with pytest.raises(psycopg.DataError, match="2 orders have the id"):
        database.call("cancel_order", "7")


def test_loaded_cancellation_removes_later_return_of_guest(database, record_purchase, load, list_lines):
    record_purchase(None, MORNING, 2)
    database.call("record_return", "7", "1", 1)
    load(f"order_id,item_id,purchased_at,status\n7,1,{MORNING},cancelled\n")
    assert list_lines() == []


def test_order_of_shared_browser_is_stored_once(database, record_purchase, load, list_lines):
    database.call("merge_customers", "kiosk", "ann")
    purchased_at = database.fetch_value("SELECT now()")
    record_purchase("kiosk", purchased_at)
    database.call("merge_customers", "kiosk", "bob")
    record_purchase("kiosk", purchased_at)
    load(f"{HEADER}7,kiosk,1,1,{purchased_at}\n7,kiosk,2,1,{purchased_at}\n")
    assert list_lines() == ["7 ann 1 x1", "7 ann 2 x1"]


def test_merge_into_id_ignores_merge_that_erasure_ended(database, record_purchase, list_lines):
    database.call("merge_customers", "kiosk", "ann")
    database.call("merge_customers", "kiosk", "bob")
    database.call("forget_customer", "bob")
    record_purchase("visitor", MORNING)
    database.call("merge_customers", "visitor", "kiosk")
    assert list_lines() == ["7 kiosk 1 x1"]


def test_erasure_keeps_new_rows_of_id_whose_merge_has_ended(database, record_purchase, list_lines):
    database.call("merge_customers", "kiosk", "ann")
    database.call("merge_customers", "kiosk", "bob")
    database.call("forget_customer", "bob")
    record_purchase("kiosk", None)
    database.call("forget_customer", "ann")
    assert list_lines() == ["7 kiosk 1 x1"]


@pytest.mark.parametrize("into_id", ["bob", "kiosk"])
def test_erasure_follows_merges_through_any_spelling(database, into_id):
    database.call("merge_customers", "kiosk", "ANN@x.com")
    database.call("merge_customers", "Ann@x.com", into_id)
    database.call("forget_customer", into_id)
    assert not database.contains_text("ann@x.com")


def test_erasure_finds_cancellation_under_other_spelling(database):
    database.insert_order("1", "Ann@x.com", "7")
    database.call("cancel_order", "7")
    database.call("forget_customer", "ann@x.com")
    assert not database.contains_text("ann@x.com")


def test_return_follows_order_that_source_takes_over(database, record_purchase, list_lines):
    record_purchase(None, MORNING, 3)
    record_purchase(None, EVENING, 3)
    database.call("record_return", "7", "1", 1)
    database.call("record_return", "7 ~2", "1", 2)
    source = SourceTables(database)
    source.insert_order(7, None, 1, 1, placed_at=EVENING)
    source.connect()
    assert list_lines() == ["7 1 x-1", "7 1 x1", "7 1 x1", "7 ~3 1 x-1", "7 ~3 1 x3"]


def test_return_of_line_that_source_removed_is_not_stored(database, load, list_lines):
    export = f"{HEADER}7,ann,1,1,{MORNING}\n7,ann,2,1,{MORNING}\n7,ann,2,-1,{EVENING}\n"
    load(export)
    source = SourceTables(database)
    source.insert_order(7, "ann", 1, placed_at=MORNING)
    source.connect()
    assert list_lines() == ["7 ann 1 x1"]
    load(export)
    assert list_lines() == ["7 ann 1 x1"]


@pytest.mark.parametrize("quantity", [0, -1])
def test_guests_return_in_source_keeps_other_customers_order(database, record_purchase, list_lines, quantity):
    record_purchase("ann", MORNING)
    source = SourceTables(database)
    source.insert_order(7, None, 1, placed_at=EVENING)
    database.execute("UPDATE lines SET quantity = %s", quantity)
    source.connect()
    assert "7 ann 1 x1" in list_lines()


def test_return_does_not_move_to_other_customers_order(database, list_lines):
    source = SourceTables(database)
    source.insert_order(7, "ann", 1, placed_at=MORNING)
    source.connect()
    database.call("record_return", "7", "1")
    source.update_order(7, "buyer = 'bob', placed_at = %s", EVENING)
    source.sync()
    assert list_lines() == ["7 bob 1 x1"]


def test_removal_of_inserted_copy_is_not_a_return(database):
    source = SourceTables(database)
    source.insert_order(7, "ann", 1)
    source.connect()
    database.insert_order("1", "ann", "7", on=0.5)
    source.sync()
    assert database.call("record_return", "7", "1") == [(1,)]


def test_return_after_erasure_is_not_stored(database, record_purchase, list_lines):
    record_purchase("ann", MORNING)
    database.call("forget_customer", "ann")
    record_purchase("ann", None, -1)
    assert list_lines() == []


def test_refund_without_customer_joins_its_order_but_empty_line_does_not(database, record_purchase, list_lines):
    record_purchase("ann", MORNING)
    database.call("record_purchase", None, "1", "7", 0, EVENING, amount=-5)
    record_purchase(None, "2024-01-03 09:00Z", 0)
    assert list_lines() == ["7 1 x0", "7 ann 1 x0", "7 ann 1 x1"]
