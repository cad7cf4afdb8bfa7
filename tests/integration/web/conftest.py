import os
import re
from contextlib import ExitStack

import httpx
import pytest

from tests.support.cluster import start_process

TOKEN = "a-token-for-tests"
SPECIAL_CHARACTER_ID = "gid://shop/Product/1 #2?&=%é"
SCRIPT_TAG = '<script>alert("x")</script>'


@pytest.fixture
def start_server():
    """Yields a function that runs `recsys serve` on `conninfo` with `options` and returns an authenticated client."""
    with ExitStack() as stack:

        def start_server(conninfo, *options):
            environment = os.environ | {"RECSYS_TOKEN": TOKEN, "RECSYS_DATABASE_URL": conninfo}
            process = stack.enter_context(start_process("recsys", "serve", "--port=0", *options, env=environment))
            url_match = re.search(r"http://127\.0\.0\.1:\d+", line := process.stdout.readline())
            assert url_match, line + process.stdout.read()
            headers = {"Authorization": f"Bearer {TOKEN}"}
            client = httpx.Client(base_url=url_match[0], headers=headers, timeout=20, trust_env=False)
            return stack.enter_context(client)

        yield start_server


@pytest.fixture
def camping_database(database):
    """A small camping shop with a built model. One item has script in its title and URLs."""
    database.insert_buyers(4, "tent stove lamp")
    database.insert_buyers(2, "tent map")
    database.insert_buyers(2, "boots socks")
    database.insert_purchases(ann="tent boots")
    for customer in ("bob", "cat"):
        database.insert("purchases", customer_id=customer, item_id=SPECIAL_CHARACTER_ID, order_id=customer)
        database.insert_order("kite", customer_id=customer, order_id=customer)
    for item in ("tent", "stove", "lamp", "map", "boots", "socks", "kite"):
        database.upsert_items(
            item, title=item.title(), price=10, category="Clothes" if item in "boots socks" else "Camping"
        )
    database.upsert_items("lamp", tags=["Light"])
    database.insert(
        "items",
        item_id=SPECIAL_CHARACTER_ID,
        title=SCRIPT_TAG,
        url="javascript:alert(1)",
        image_url="javascript:alert(2)",
    )
    database.update_settings(hide_dormant=False)
    database.rebuild()
    return database
