import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict

import httpx
import pytest

from recsys import Repository
from recsys.web.routes import customers, overview, products
from tests.integration.web.conftest import SPECIAL_CHARACTER_ID, TOKEN
from tests.support.cluster import start_cluster, start_process


def test_list_routes_match_repository(camping_database, start_server):
    client, repository = start_server(camping_database.conninfo), Repository(camping_database.connection)
    camping_database.insert_purchases(regular="gas", on=-7)
    camping_database.insert_purchases(regular="gas")
    arguments_by_route = {
        "recommend": {"customer_id": "ann", "n": 3, "category": "Camping", "exclude": ["map", "x"], "max_price": 10.5},
        "similar_to": {"item_id": SPECIAL_CHARACTER_ID, "customer_id": "ann", "among": ["tent", "gas", "map", "kite"]},
        "bought_together": {"item_id": "kite", "fallback": False},
        "bought_next": {"item_id": "tent"},
        "alternatives": {"item_id": "tent"},
        "trending": {"n": 2},
        "bundles": {"n": 2},
        "for_cart": {"item_ids": ["tent", SPECIAL_CHARACTER_ID], "customer_id": "ann"},
        "best_sellers": {"tags": ["Light"], "categories": ["camping", "toys"], "skip": 0, "placement": "home"},
        "buy_again": {"customer_id": "regular"},
        "why": {"customer_id": "ann", "item_id": "stove"},
        "audience": {"item_id": "stove"},
    }
    for name, arguments in arguments_by_route.items():
        expected = [asdict(row) for row in getattr(repository, name)(**arguments)]
        assert expected
        assert client.get(f"/api/v1/{name}", params=arguments).json() == expected
    assert client.get("/api/v1/campaign?customer_ids=ann&n=1").json()[0]["because_titles"] == ["Boots"]


def test_write_purchases_is_idempotent(database, start_server):
    client = start_server(database.conninfo, "--allow-writes")
    batch = {"batch_id": 1051, "rows": [{"customer_id": 7, "item_id": SPECIAL_CHARACTER_ID, "order_id": "1051"}] * 2}
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda _: client.post("/api/v1/purchases", json=batch).json(), range(4)))
    assert sorted(receipt["stored"] for receipt in receipts) == [0, 0, 0, 2]
    assert (
        database.execute("SELECT customer_id, item_id, quantity FROM recsys.purchases")
        == [("7", SPECIAL_CHARACTER_ID, 1)] * 2
    )

    conflict = client.post("/api/v1/purchases", json=batch | {"rows": batch["rows"][:1]})
    assert (conflict.status_code, "already used" in conflict.text) == (409, True)


def test_write_batch_is_atomic_and_preserves_omitted_item_fields(database, start_server):
    client = start_server(database.conninfo, "--allow-writes")

    def post_batch(kind, batch_id, *rows):
        return client.post(f"/api/v1/{kind}", json={"batch_id": batch_id, "rows": rows})

    valid_row = {"customer_id": "ann", "item_id": "tent", "rating": 5}
    rejected = post_batch("ratings", "a", valid_row, valid_row | {"rating": 9})
    assert (rejected.status_code, "off the scale" in rejected.text, database.get_interests("ann")) == (422, True, {})
    assert post_batch("ratings", "a", valid_row).json() == {"stored": 1, "already_stored": False}
    assert post_batch("events", "a", {"customer_id": "ann", "item_id": "map", "kind": "dismiss"}).json()["stored"] == 1

    post_batch(
        "items", "a", {"item_id": 7, "title": "Tent", "price": 9.5, "tags": ["x"]}, {"item_id": "7", "price": 8.1}
    )
    post_batch("items", "b", {"item_id": 7, "available": False, "tags": None})
    assert database.execute("SELECT title, price::text, available, tags FROM recsys.items") == [
        ("Tent", "8.1", False, None)
    ]

    assert client.post("/api/v1/merge_customers", json={"from_id": "ann", "into_id": 8}).status_code == 204
    assert database.get_interests("8") == {"tent": 1}
    assert client.post("/api/v1/forget_customer", json={"customer_id": 8}).status_code == 204
    assert not database.list_customer_ids()


def test_invalid_input_error_names_parameter(database, start_server):
    client = start_server(database.conninfo, "--allow-writes")
    responses = {
        "n: ": client.get("/api/v1/best_sellers?n=1001"),
        "item_ids: ": client.get("/api/v1/for_cart", params={"item_ids": ["x"] * 1001}),
        "categry: ": client.get("/api/v1/best_sellers?categry=x"),
        "item_id: ": client.get("/api/v1/similar_to?item_id=%00"),
        "min_price": client.get("/api/v1/best_sellers?min_price=2&max_price=1"),
        "rows: ": client.post("/api/v1/items", json={"batch_id": 1, "rows": [{"item_id": 1}] * 10_001}),
    }
    for expected_text, response in responses.items():
        assert response.status_code == 422
        assert expected_text in response.json()["detail"]

    oversized = client.post("/api/v1/items", content=b" " * 10_000_001)
    assert oversized.status_code == 413
    assert "10,000,000 bytes" in oversized.json()["detail"]


@pytest.mark.parametrize(("id_count", "expected_status"), [(1000, b"200"), (5000, b"414")])
def test_url_limit_applies_to_fragmented_request(camping_database, start_server, id_count, expected_status):
    port = start_server(camping_database.conninfo).base_url.port
    query = "&".join(f"item_ids={number:036}&exclude={number:036}" for number in range(id_count))
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection, connection.makefile("rb") as response:
        connection.sendall(f"GET /api/v1/for_cart?{query}".encode())
        time.sleep(1)
        connection.sendall(f" HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
        assert response.readline().split()[1] == expected_status


def test_routes_require_token_and_writes_require_allow_writes(camping_database, start_server):
    client = start_server(camping_database.conninfo)
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    for module in (customers, overview, products):
        routes += [(method, route.path) for route in module.router.routes for method in route.methods]

    for method, path in [*routes, ("get", "/api/v1/openapi.json"), ("get", "/docs")]:
        for header in ("", "Bearer wrong", f"Basic {TOKEN}"):
            response = client.request(method, path, headers={"Authorization": header})
            assert response.status_code == (200 if path == "/api/v1/health" else 401)
        if method.lower() == "post":
            assert client.request(method, path, json={}).status_code == 403


def test_sign_in_link_sets_cookie_for_pages_only(camping_database):
    with start_process("recsys", "--db", camping_database.conninfo, "serve", "--port=0") as server:
        link = re.search(r"http://127\.0\.0\.1:\d+/\?token=\S{32}", server.stdout.readline())[0]
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=20) as browser:
            home = browser.get(link)
            assert (home.status_code, home.url.query) == (200, b"")
            assert "HttpOnly" in home.history[0].headers["set-cookie"]
            assert browser.get(home.url.join("/api/v1/best_sellers")).status_code == 401


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(camping_database, start_server):
    client = start_server(camping_database.conninfo, "--allow-writes", "--timeout=30")
    command = ["schemathesis", "run", f"{client.base_url}/api/v1/openapi.json", "--seed=0", "--max-examples=40"]
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    subprocess.run([*command, f"--checks={checks}", f"--header=Authorization: Bearer {TOKEN}"], check=True)


@pytest.mark.slow
def test_api_returns_503_until_database_recovers(start_server):
    with start_cluster() as server:
        client = start_server(server.conninfo, "--timeout=1", "--connections=2")

        def fetch_status_codes():
            # The client timeout is far shorter than these faults, so a 503 can only come from the server's timeout.
            return {client.get("/api/v1/best_sellers", timeout=4).status_code for _ in range(3)}

        with server.open_database() as database:
            with database.connection.transaction():
                database.execute("LOCK recsys.settings")
                assert fetch_status_codes() == {503}
            assert fetch_status_codes() == {200}
            pids = database.fetch_column("SELECT pid FROM pg_stat_activity WHERE application_name = 'recsys'")

        pids.append(int((server.data / "postmaster.pid").read_text().split()[0]))
        for signal_number, expected in ((signal.SIGSTOP, {503}), (signal.SIGCONT, {200})):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal_number)
            assert fetch_status_codes() == expected

        server.crash()
        assert fetch_status_codes() == {503}
        assert client.get("/api/v1/health").status_code == 503
        assert client.get("/").status_code == 503
        server.start()
        assert fetch_status_codes() == {200}


def test_serve_avoids_default_event_loop(camping_database):
    script = """if True:
        import asyncio, uvicorn.loops.asyncio, recsys.cli

        def reject_default_loop(*_, **__):
            raise SystemExit("The default event loop was used.")

        uvicorn.loops.asyncio.asyncio_loop_factory = asyncio.events.new_event_loop = reject_default_loop
        recsys.cli.main()
    """
    with start_process(sys.executable, "-c", script, "--db", camping_database.conninfo, "serve", "--port=0") as server:
        url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        assert httpx.get(f"{url}/api/v1/health", trust_env=False, timeout=20).status_code == 200
