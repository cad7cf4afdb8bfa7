"""Each layout loads the same rows from every supported file format."""

import csv
import gzip
import io
import json
import subprocess
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.integration.ingest.file_formats import SERIALIZERS, to_parquet, to_xlsx
from tests.integration.ingest.more_samples import MORE_SAMPLES
from tests.integration.ingest.samples import SAMPLES


@pytest.mark.parametrize("layout", [*SAMPLES, *MORE_SAMPLES])
def test_load_reads_layout_and_is_idempotent(load, fetch_rows, layout):
    sample = (SAMPLES | MORE_SAMPLES)[layout]
    for _ in range(2):
        load(sample.text)
        assert fetch_rows(sample.table) == sample.expected


@pytest.mark.slow
@pytest.mark.parametrize("layout", [*SAMPLES, *MORE_SAMPLES])
def test_load_stores_same_rows_for_every_format_and_is_idempotent(database, load, fetch_rows, layout):
    sample = (SAMPLES | MORE_SAMPLES)[layout]
    rows = list(csv.reader(io.StringIO(sample.text)))
    for format_name, serialize in SERIALIZERS.items():
        database.execute(f"DELETE FROM recsys.{sample.table}; DELETE FROM recsys.cancelled_orders")
        load(serialize(rows, sample))
        assert fetch_rows(sample.table) == sample.expected, format_name
    load(sample.text)
    assert fetch_rows(sample.table) == sample.expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SAMPLES["etsy"].text.replace("12/26/21", "03/04/21"), "2021-01-02"),
        (SAMPLES["woocommerce"].text.replace("16-05", "06-05"), "2018-05-06"),
    ],
    ids=["etsy", "woocommerce"],
)
def test_load_uses_layout_date_format_for_ambiguous_dates(load, text, expected):
    assert load(text)["first_at"].startswith(expected)


@pytest.mark.parametrize(
    "columns", ["customer_id,item_id,rating,rated_at", "customer_id=1,item_id=2,rating=3,rated_at=4"]
)
def test_load_reads_movietweetings_with_columns_and_scale_flags(load, fetch_rows, columns):
    load("1::0120735::0::1365029107\n2::0120735::10::1366576639\n", "--columns", columns, "--rating-scale", "0-10")
    load('0120735::"Lock", Stock; Barrels (1998)::Comedy|Crime|Drama\n', "--columns", "item_id,title,tags")

    assert fetch_rows("ratings", "customer_id, item_id, rating") == [("1", "0120735", 0), ("2", "0120735", 10)]
    assert fetch_rows("items", "title, tags") == [('"Lock", Stock; Barrels (1998)', ["Comedy", "Crime", "Drama"])]


def test_load_reads_every_recognised_sheet_of_workbook(run_load, fetch_rows):
    book = to_xlsx([["customer", "sku"], ["ann", "tent"]], [["Notes"]], [["customer", "sku"], ["bob", "stove"]])
    assert 'Skipped orders.csv, sheet "Sheet2"' in run_load(book).err
    assert fetch_rows(columns="item_id") == [("stove",), ("tent",)]


def test_load_reads_stdin_and_file_into_empty_database(empty_database):
    Path("items.csv").write_text("sku,name\nT-1,Tent\n")
    command = ["recsys", "--db", empty_database, "load", "-", "items.csv", "--format", "json"]
    reports = json.loads(subprocess.check_output(command, input=gzip.compress(SAMPLES["plain"].text.encode())))
    assert [(report["kind"], report["stored"]) for report in reports] == [("purchases", 4), ("items", 1)]


@pytest.mark.slow
def test_load_stores_same_online_retail_rows_from_csv_xlsx_and_parquet(database, load, fetch_rows, data_directory):
    path = data_directory / "online-retail/online-retail.csv.gz"
    table = pyarrow.csv.read_csv(path)
    book, workbook = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    sheet.append(table.column_names)
    for row in zip(*table.to_pydict().values(), strict=True):
        sheet.append([int(cell) if isinstance(cell, str) and cell.isdigit() else cell for cell in row])
    book.save(workbook)

    results = []
    for content in (path.read_bytes(), workbook.getvalue(), to_parquet(table)):
        database.execute("TRUNCATE recsys.purchases, recsys.items")
        assert load(content)["stored"] == 541_909
        results.append((fetch_rows(), fetch_rows("items")))

    assert results[0] == results[1] == results[2]
    assert load(path.read_bytes())["stored"] == 0
    assert (fetch_rows(), fetch_rows("items")) == results[0]
