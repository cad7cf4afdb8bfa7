import csv
import json
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.support.extras import assert_missing_extra, run_without_module


@pytest.fixture(autouse=True)
def _built_model(database):
    database.insert_purchases(ann="tent stove", bob="tent stove", cat="tent")
    database.execute("""
        INSERT INTO recsys.purchases (customer_id, item_id)
        SELECT n, 'i' || n % divisor FROM generate_series(1, 250) AS n, unnest('{7, 11}'::int[]) AS divisor
    """)
    database.upsert_items("tent", title="Green tent")
    database.upsert_items("stove", title="=HYPERLINK(1)", price=39.5)
    database.update_settings(hide_dormant=False)
    database.rebuild()


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_export_matches_recommend_for_every_destination(cli, database):
    expected = [
        (customer, row.rank, row.item_id, row.score)
        for customer in database.fetch_column("SELECT DISTINCT customer_id FROM recsys.purchases ORDER BY 1")
        for row in database.call("recommend", customer, exclude=["i3"])
    ]
    for destination in (["out.csv"], ["out.jsonl"], ["out.parquet"], ["--table", "mail"], ["--table", "mail"]):
        assert cli("export", *destination, "--exclude", "i3").code == 0

    for rows in (
        read_csv("out.csv"),
        map(json.loads, Path("out.jsonl").read_text().splitlines()),
        pyarrow.parquet.read_table("out.parquet").to_pylist(),
        [row._asdict() for row in database.execute('SELECT * FROM mail ORDER BY customer_id COLLATE "C", rank')],
    ):
        actual = [(row["customer_id"], int(row["rank"]), row["item_id"], float(row["score"])) for row in rows]
        assert actual == expected


def test_export_wide_writes_one_row_per_customer_and_escapes_formula(cli):
    out = cli(
        "export", "--wide", "-n", "2", "--no-fallback", "--query", "SELECT 'cat' UNION ALL SELECT 'cat' -- comment"
    ).out
    [row] = csv.DictReader(out.splitlines())
    expected = {"customer_id": "cat", "title_1": "'=HYPERLINK(1)", "price_1": "39.5", "because_1": "Green tent"}
    assert row.items() >= (expected | {"item_id_2": ""}).items()


@pytest.mark.parametrize("content", ["cat\n17.0\n\ncat\n", "Mailing list\nName;Customer ID\nCat;cat\nSam;17\n"])
def test_export_reads_customer_ids_from_file(cli, content):
    Path("ids.csv").write_text(content)
    cli("export", "out.csv", "--customers", "ids.csv", "-n", "1")
    assert [row["customer_id"] for row in read_csv("out.csv")] == ["cat", "17"]


def test_export_failure_keeps_existing_file_and_user_table(cli, database):
    Path("out.csv").write_text("old")
    database.execute("CREATE TABLE orders AS SELECT 1")

    assert cli("export", "out.csv", "--query", "SELECT nope").code == 1
    assert "not created by an export" in cli("export", "--table", "orders").err

    assert (Path("out.csv").read_text(), database.fetch_value("TABLE orders")) == ("old", 1)
    assert not list(Path().glob(".recsys-*"))


def test_export_table_is_covered_by_forget_customer(cli, database):
    cli("export", "--table", "mail", "--query", "VALUES ('ann'), ('cat')")
    database.call("forget_customer", "cat")
    assert database.fetch_column("SELECT DISTINCT customer_id FROM mail") == ["ann"]


def test_export_accepts_every_list_name(cli, database):
    database.insert_purchases(ann="gas", bob="gas", dan="pegs", on=5)
    database.insert_purchases(dan="stove", on=6)
    database.insert_purchases(cat="tent", on=9)
    database.rebuild()

    def export_list(name, customer):
        result = cli("export", "--list", name, "--no-fallback", "--query", f"SELECT '{customer}'")
        return [(row["item_id"], row["source"], row["because"]) for row in csv.DictReader(result.out.splitlines())]

    assert export_list("bought-next", "dan") == [("gas", "next", "stove")]
    assert export_list("together", "dan") == [("tent", "together", "stove")]
    assert export_list("buy_again", "cat") == [("tent", "repeat", "tent")]
    assert export_list("bought-next", "nobody") == export_list("cart", "nobody") == []
    assert "bought_next" in cli("export", "--list", "unknown").err


def test_export_parquet_without_extra_writes_no_file(database):
    result = run_without_module("pyarrow", "--db", database.conninfo, "export", "lists.parquet")

    assert_missing_extra(result, "pyarrow", "parquet")
    assert not Path("lists.parquet").exists()
