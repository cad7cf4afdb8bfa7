"""The write routes of the API, and forms that are posted after an erasure or a merge."""

import pytest

from recsys import Repository
from tests.integration.web.test_pages import PageClient, extract_text
from tests.support.source_tables import SourceTables


@pytest.fixture
def client(create_role, database, start_server):
    database.execute("SELECT recsys.grant_role(%s, 'app')", role := create_role())
    return start_server(database.get_role_conninfo(role), "--allow-writes")


def test_returns_and_impressions_are_idempotent(database, client):
    line = {"item_id": "tent", "order_id": 7, "quantity": 3, "amount": 30, "currency": "eur"}
    client.post("/api/v1/purchases", json={"batch_id": 1, "rows": [line | {"customer_id": name} for name in "ab"]})
    first_order_id = database.fetch_value("SELECT order_id FROM recsys.purchases WHERE customer_id = 'a'")
    returned = {"batch_id": 1, "order_id": 7, "item_id": "tent", "quantity": 1, "customer_id": "b"}
    impressions = {"batch_id": 1, "rows": [{"placement": "home", "item_ids": ["tent"]}]}

    for _ in range(2):
        assert client.post("/api/v1/record_return", json=returned).json() == {"returned": 1}
        assert client.post("/api/v1/impressions", json=impressions).json() == {"impression_ids": [1]}
    assert client.post("/api/v1/record_return", json=returned | {"quantity": 2}).status_code == 409
    cancellation = client.post("/api/v1/cancel_order", json={"order_id": first_order_id, "customer_id": "a"})

    assert cancellation.json() == {"was_stored": True}
    assert database.execute("SELECT customer_id, amount, currency FROM recsys.purchases ORDER BY amount") == [
        ("b", -10, "EUR"),
        ("b", 30, "EUR"),
    ]


def test_rejected_write_returns_422_with_reason(database, client):
    source = SourceTables(database)
    source.insert_order(1, "ann", 1)
    source.connect()
    for customer_id in ("bob", None):
        database.insert_order("tent", customer_id, order_id="2")

    def post_purchase(**fields):
        return client.post("/api/v1/purchases", json={"batch_id": 1, "rows": [{"item_id": 1, **fields}]})

    numeric_return = {"order_id": 1, "item_id": 1, "returned_at": 1.5}
    cases = [
        (client.post("/api/v1/cancel_order", json={"order_id": 1}), "is synced"),
        (client.post("/api/v1/cancel_order", json={"order_id": 2}), "Pass customer_id"),
        (client.post("/api/v1/record_return", json=numeric_return), "returned_at: Value error, must be a time"),
        (client.get("/api/v1/placement_report?since=20270105"), "since: Value error, must be a time"),
        (post_purchase(purchased_at=20270105), "purchased_at: Value error, must be a time"),
        (post_purchase(purchased_at="20270105"), "purchased_at: Value error, must be a time"),
        (post_purchase(currency="Euro"), "currency"),
        (post_purchase(customer_id="é" * 300), "customer_id"),
    ]
    for response, expected_text in cases:
        assert (response.status_code, expected_text in response.text) == (422, True), response.text

    assert client.post("/api/v1/cancel_order", json={"order_id": 2, "customer_id": ""}).json() == {"was_stored": True}
    assert database.list_customer_ids() == ["ann", "bob"]


def test_stale_customer_page_stores_nothing_under_old_id(database, client):
    database.insert_purchases(ann="tent", visitor="tent", cookie="tent", bob="tent")
    page_client, repository = PageClient(client), Repository(database.connection)
    repository.merge_customers("visitor", "bob")
    repository.merge_customers("cookie", "ann")
    repository.forget_customer("ann")

    for customer_id, expected_text in {"ann": "Nothing is", "cookie": "Nothing is", "visitor": "merged into"}.items():
        for action in ("rate", "dismiss", "ignore"):
            response = page_client.post_form("/customer", id=customer_id, action=action, item="map", stars=4)
            assert (response.status_code, expected_text in extract_text(response)) == (404, True)
    assert database.list_customer_ids() == ["bob", "bob"]

    for stars in (4, 5, 4):
        response = page_client.post_form("/customer", id="bob", action="rate", item="map", stars=stars)
        assert f"Rated {stars} stars" in extract_text(response)
