"""`recsys evaluate` and its test cases."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import make_conninfo

from recsys.database import connect
from recsys.evaluation.cases import Case, fetch_cases
from recsys.evaluation.scratch import open_scratch_database
from recsys.local_server.server import LocalServer
from tests.support.cluster import wait_until
from tests.support.database import Database

HOLD_SCRATCH_COPY = """
import signal, sys
from recsys.evaluation.scratch import open_scratch_database
with open_scratch_database(sys.argv[2]) as scratch:
    scratch.copy_from(sys.argv[1])
    print(scratch.conninfo, flush=True)
    signal.pause()
"""


@pytest.fixture
def clustered_database(database):
    """Synthetic: 240 customers in 12 clusters each buy 7 of their cluster's 8 items, the last three in one order."""
    database.execute("""
        INSERT INTO recsys.purchases (customer_id, item_id, order_id, purchased_at)
        SELECT n, n % 12 || '-' || (n / 12 + k) % 8, n || '-' || least(k, 5),
            timestamptz '2024-01-01Z' + (least(k, 5) * 240 + n) * interval '1 minute'
        FROM generate_series(0, 239) AS n, generate_series(1, 7) AS k
    """)
    return database


def test_fetch_cases_returns_new_products_of_known_customers(database, empty_database):
    database.insert_purchases(ann="tent red", on=-1)
    database.insert_purchases(bob="tent")
    database.insert_purchases(ann="tent blue stove postage", new="stove", on=9)
    database.insert_ratings("bob", on=9, mat=4, lamp=3)
    database.upsert_items("red blue", group_id="shirt")
    database.upsert_items("postage", is_charge=True)
    database.execute("DELETE FROM recsys.items WHERE is_charge")
    with open_scratch_database(empty_database) as scratch:
        scratch.copy_from(database.conninfo)
        scratch.apply_split(scratch.find_time_split(0.3))
        assert set(fetch_cases(scratch, "personal")) == {
            Case("1", 2, frozenset(["stove"])),
            Case("2", 1, frozenset(["mat"])),
        }


@pytest.mark.parametrize("is_local", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_scratch_copy_has_no_ids_and_is_dropped_after_sigkill(database, empty_database, is_local):
    database.insert_order("tent", "Ann@x.com", "order-7")
    database.insert_ratings("ann@x.com", tent=5)
    database.insert_events("ANN@x.com", "view", "tent")
    command = [sys.executable, "-c", HOLD_SCRATCH_COPY, database.conninfo, "" if is_local else empty_database]

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            conninfo = process.stdout.readline().strip()
            with connect(conninfo) as connection:
                scratch = Database(conninfo, connection)
                assert not scratch.contains_text("ann@x.com")
                assert not scratch.contains_text("order-7")
                for table in ("purchases", "ratings", "events"):
                    assert scratch.fetch_column(f"SELECT customer_id FROM recsys_scratch.{table}") == ["1"]
        finally:
            os.killpg(process.pid, signal.SIGKILL)

    with connect(make_conninfo(conninfo, dbname="postgres") if is_local else conninfo) as connection:
        catalog = "pg_database WHERE datname ~ '^scratch'" if is_local else "pg_namespace WHERE nspname ~ '^recsys'"
        wait_until(lambda: not connection.execute(f"SELECT FROM {catalog}").fetchall())


@pytest.mark.slow
def test_evaluate_compares_methods_read_only_and_drops_scratch_database(clustered_database, run, tmp_path):
    read_only_conninfo = make_conninfo(clustered_database.conninfo, options="-c default_transaction_read_only=on")

    result = run("--db", read_only_conninfo, "evaluate", "--compare", "--format", "json", "--report", "report.html")

    ndcg = {(r["task"], r["method"]): r["metrics"]["ndcg"] for r in json.loads(result.out)["results"]}
    assert {"user_based", "cluster", "search", "all_time"} < {method for _, method in ndcg}
    for task in ("personal", "cart"):
        assert ndcg[task, "item_to_item"]["low"] > ndcg[task, "popular"]["high"]
    report = Path("report.html").read_text()
    assert "Better than recent best sellers" in report
    assert "<svg" in report
    assert not re.search(r'(src|href)="[^#]', report)
    with connect(LocalServer(tmp_path / "home").conninfo("postgres")) as connection:
        assert not connection.execute("SELECT FROM pg_database WHERE datname LIKE 'scratch%'").fetchall()


def test_evaluate_accepts_train_and_test_files(run, empty_database):
    Path("train.csv").write_text("user,item\n" + "".join(f"{n},tent\nx{n},tent\nx{n},stove\n" for n in range(30)))
    Path("test.csv").write_text("user,item\n" + "".join(f"{n},stove\n" for n in range(30)))
    out = run("evaluate", "--train", "train.csv", "--test", "test.csv", "--scratch", empty_database).out
    assert "NDCG@10 1.000 against 1.000" in out


def test_evaluate_reports_too_little_data(cli, database, empty_database):
    assert "too little data" in cli("evaluate", "--scratch", empty_database).err
    database.insert_buyers(20, "tent")
    database.insert_purchases(ann="tent", on=1)
    database.insert_purchases(ann="stove", on=2)
    assert "too little data" in cli("evaluate", "--scratch", empty_database).err


def test_evaluate_rejects_scratch_database_with_recsys_schema(cli, clustered_database):
    assert "without a recsys schema" in cli("evaluate", "--scratch", clustered_database.conninfo).err
    assert clustered_database.fetch_value("SELECT count(*) FROM recsys.purchases") == 1680
