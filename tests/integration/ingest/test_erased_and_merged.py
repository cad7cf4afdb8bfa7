"""Reloading an old export reverts neither a merge nor an erasure."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest

ANN = "ann@example.com"
ORDERS = f"order,customer,item,date\n1,{ANN},tent,2024-01-01\n1,{ANN},stove,2024-01-01\n,{ANN},mat,\n"
OTHER_ORDERS = "order,customer,item,date\n2,bob,tent,2024-01-01\n2,bob,stove,2024-01-01\n"
RATINGS = f"customer,item,rating,date\n{ANN},lamp,5,2024-01-01\n"
EVENTS = f"customer,item,event\n{ANN},pegs,view\n"


def load_all(load):
    return [load(content) for content in (ORDERS, OTHER_ORDERS, RATINGS, EVENTS)]


def test_load_skips_rows_of_erased_customer(database, load):
    load_all(load)
    database.call("merge_customers", "old-cookie", ANN)
    database.rebuild()
    database.insert_order("lamp", customer_id=ANN)
    assert (database.contains_text(ANN), database.contains_text("old-cookie")) == (True, True)
    database.call("forget_customer", "Ann@Example.com")
    assert (database.contains_text(ANN), database.contains_text("old-cookie")) == (False, False)

    assert load_all(load)[0]["skipped"] == {"of erased customers": 3}
    load(ORDERS.replace(ANN, "", 2))
    assert database.list_customer_ids() == ["bob", "bob"]
    database.rebuild()
    assert database.get_pairs() == {}


def test_load_stores_orders_placed_after_erasure(database, load):
    load(ORDERS)
    database.call("forget_customer", ANN)
    database.insert("purchases", customer_id=ANN, item_id="lamp")
    load(f"{ORDERS}3,{ANN},pegs,{datetime.now(UTC) + timedelta(minutes=1)}\n")
    load(f"{ORDERS}4,{ANN},cup,{datetime.now(UTC).date()}\n")
    assert database.get_interests(ANN) == {"lamp": 1, "pegs": 1, "cup": 1}


def test_load_skips_order_before_erasure_and_anonymizes_undated_order(database, load):
    database.call("forget_customer", ANN)
    load(f"order,customer,item,date\n7,{ANN},pegs,{datetime.now(UTC) - timedelta(hours=6)}\n8,{ANN},cup,\n")
    assert database.execute("SELECT customer_id, item_id FROM recsys.purchases") == [(None, "cup")]


def test_load_applies_first_merge_of_id_merged_twice(database, load):
    ratings = "customer,item,rating,date\ncookie,secret,5,2024-01-01\n"
    load(ratings)
    database.call("merge_customers", "cookie", "ann")
    database.call("merge_customers", "cookie", "bob")
    load(ratings)
    assert database.list_customer_ids() == ["ann"]

    database.call("forget_customer", "ann")
    load(ratings)
    assert database.list_customer_ids() == []


def test_forget_customer_rejects_read_only_role(database):
    with database.connection.transaction():
        database.execute("SET LOCAL ROLE pg_read_all_data")
        with pytest.raises(psycopg.errors.InsufficientPrivilege), database.connection.transaction():
            database.call("forget_customer", ANN)


def test_load_follows_chain_of_merges(database, load):
    load_all(load)
    database.call("merge_customers", ANN, 17850)
    database.call("merge_customers", 17850, "bob")

    assert [report["stored"] for report in load_all(load)] == [0] * 4
    assert database.list_customer_ids() == ["bob"] * 7


def test_load_follows_reversed_merge_without_cycle(database, load):
    load(ORDERS)
    database.call("merge_customers", ANN, "bob")
    database.call("merge_customers", "bob", ANN)
    database.call("merge_customers", ANN, ANN)
    load(ORDERS)
    assert database.list_customer_ids() == [ANN] * 3
