"""Vendure and Medusa each create their own schema, and seed it with common orders and with scenarios of their own."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import pytest

pytestmark = pytest.mark.node

COMMANDS = {"vendure": ["node seed.js"], "medusa": ["npx medusa db:migrate", "npx medusa exec ./seed.js"]}
EMAIL_COLUMNS = {"vendure": '"emailAddress"', "medusa": "email"}

# The expected (quantity, amount) of each line, by the scenario's customer. Most lines were ordered as 4 units at 100.
VENDURE_LINES = {
    "line-promotion": [(1, 50)],
    "order-promotion": [(1, 50)],
    "quoted-line": [(300, Decimal("0.75"))],
    "modified": [(3, 300)],
    "refund-pending": [(3, 300)],
    "refund-settled": [],
    "refund-failed": [(4, 400)],
    "refund-full-amount": [],
    "refund-partial-amount": [(4, 400)],
    "refund-and-cancellation": [(3, 300)],
    "refund-after-decrease": [(2, 200)],
    "refund-after-increase": [(5, 500)],
    "split-cancelled": [],
    "split-discounted": [(1, 50)],
    "split-equal-lines": [(3, 300), (4, 400)],
    "split-cancelled-in-both": [(3, 300)],
}
MEDUSA_LINES = {"discount-unedited": [(4, 200)], "discount-kept": [(3, 150)], "discount-removed": [(2, 200)]}


@pytest.fixture(scope="module")
def create_platform_database(clone_database, tmp_path_factory):
    install_directory = Path(os.environ.get("RECSYS_TEST_NODE_DIRECTORY") or tmp_path_factory.mktemp("platforms"))

    @contextmanager
    def seed_and_connect(platform):
        with clone_database() as database:
            info = database.connection.info
            authority = f"{quote(info.user)}:{quote(info.password)}@{quote(info.host, safe='')}:{info.port}"
            environment = os.environ | {
                "SHOP_DATABASE": f"postgresql://{authority}/{info.dbname}",
                "VENDURE_DISABLE_TELEMETRY": "true",
                "MEDUSA_DISABLE_TELEMETRY": "true",
            }
            shutil.copytree(Path(__file__).with_name(platform), install_directory / platform, dirs_exist_ok=True)
            for command in ("npm install --no-audit --no-fund --engine-strict", *COMMANDS[platform]):
                subprocess.run(command.split(), cwd=install_directory / platform, env=environment, check=True)
            for arguments in (["connect", platform], ["rebuild"]):
                subprocess.run([sys.executable, "-m", "recsys", "--db", database.conninfo, *arguments], check=True)
            yield database

    return seed_and_connect


@pytest.fixture(scope="module")
def vendure(create_platform_database):
    with create_platform_database("vendure") as database:
        yield database


@pytest.fixture(scope="module")
def medusa(create_platform_database):
    with create_platform_database("medusa") as database:
        yield database


def get_customer_id(database, platform, name):
    statement = f"SELECT id::text FROM customer WHERE {EMAIL_COLUMNS[platform]} = %s"
    return database.fetch_value(statement, f"{name}@example.com")


def get_purchases_query(database):
    return database.fetch_value("SELECT query FROM recsys.mirrors WHERE kind = 'purchases'")


def list_synced_lines(database, platform, name):
    statement = "SELECT quantity, amount FROM recsys.purchases WHERE customer_id = %s ORDER BY quantity"
    return database.execute(statement, get_customer_id(database, platform, name))


@pytest.mark.parametrize("platform", COMMANDS)
def test_preset_syncs_platform_tables(request, platform):
    database = request.getfixturevalue(platform)
    customer_ids = [get_customer_id(database, platform, name) for name in ("ann", "bob", "cat", "dan")]

    # Bob's lamp line was removed, Cat's order is cancelled, Dan's is a draft, and Ann's map is a deleted product.
    assert database.execute(
        """
        SELECT array_agg(concat(title, ' ', quantity) ORDER BY title), sum(amount)
        FROM recsys.purchases LEFT JOIN recsys.items USING (item_id) WHERE customer_id = ANY(%s)
        GROUP BY customer_id, order_id ORDER BY 2
        """,
        customer_ids,
    ) == [(["Stove 1", "Tent 1"], 25), (["Stove 2", "Tent 1", " 1"], 50)]
    tents = database.execute("SELECT * FROM recsys.items WHERE title = 'Tent' ORDER BY available")
    assert [(row.category, row.price, row.available, row.group_id) for row in tents] == [
        ("Camping > Shelter", Decimal("12.5"), is_in_stock, tents[0].group_id) for is_in_stock in (False, True)
    ]
    assert [row.title for row in database.call("similar_to", tents[0].group_id)] == ["Stove", "Lamp"]


@pytest.mark.parametrize("scenario", VENDURE_LINES)
def test_vendure_lines_are_net_of_discounts_cancellations_and_refunds(vendure, scenario):
    assert list_synced_lines(vendure, "vendure", scenario) == VENDURE_LINES[scenario]


def test_vendure_updated_at_covers_cancellations_modifications_and_refunds(vendure):
    """An incremental sync reads an order only if its updated_at has advanced."""
    changes = vendure.execute(f"""
        SELECT change.type, source.updated_at >= change."createdAt" AS is_covered
        FROM (
            SELECT "orderId", type, "createdAt" FROM history_entry
            WHERE type IN ('ORDER_CANCELLATION', 'ORDER_MODIFIED', 'ORDER_REFUND_TRANSITION')
            UNION ALL
            SELECT "orderId", 'REFUND', refund."createdAt" FROM refund JOIN payment ON payment.id = "paymentId"
        ) AS change
        JOIN "order" AS changed ON changed.id = change."orderId"
        JOIN "order" AS orders ON orders.id = coalesce(changed."aggregateOrderId", changed.id)
        JOIN ({get_purchases_query(vendure)}) AS source ON source.order_id = orders.code
    """)

    assert len({change.type for change in changes}) == 4
    assert [change.type for change in changes if not change.is_covered] == []


def test_vendure_names_fall_back_to_english_then_first_translation(vendure):
    items = vendure.execute("SELECT title, tags FROM recsys.items WHERE tags IS NOT NULL ORDER BY title")

    assert items == [(name, [name]) for name in ("Compass", "Gourde", "Rope", "Rucksack")]


@pytest.mark.parametrize("scenario", MEDUSA_LINES)
def test_medusa_uses_adjustments_of_current_order_version(medusa, scenario):
    assert list_synced_lines(medusa, "medusa", scenario) == MEDUSA_LINES[scenario]


@pytest.mark.parametrize(
    ("platform", "customer_name", "expected_amount", "expected_currency"),
    [
        ("vendure", "ann", "50", "USD"),
        ("vendure", "jpy", "4500", "JPY"),
        ("vendure", "kwd", "3.75", "KWD"),
        ("medusa", "ann", "50", "EUR"),
        ("medusa", "jpy", "4500", "JPY"),
        ("medusa", "kwd", "3.765", "KWD"),
    ],
)
def test_amount_is_in_major_units_of_order_currency(
    request, platform, customer_name, expected_amount, expected_currency
):
    database = request.getfixturevalue(platform)

    totals = database.execute(
        f"SELECT sum(amount), currency FROM ({get_purchases_query(database)}) AS source "
        "WHERE customer_id::text = %s GROUP BY currency",
        get_customer_id(database, platform, customer_name),
    )

    assert totals == [(Decimal(expected_amount), expected_currency)]
