import csv
import gzip
import subprocess
from pathlib import Path

import pytest

from tests.integration.ingest.file_formats import to_xlsx
from tests.integration.ingest.samples import make_utc
from tests.support.cluster import wait_until

HEADER = "customer,sku,qty,Order date\n"
VALID_ROW = "ann,tent,1,13/02/2024\n"

INVALID_FILES = {
    "no such date": (
        HEADER + VALID_ROW + "bob,mat,1,31/02/2024\n",
        'line 3: "31/02/2024" in column "Order date" is not a date',
    ),
    "two date orders": (HEADER + VALID_ROW + "bob,mat,1,02/14/2024\n", "with the day first"),
    "incomplete date": (HEADER + "bob,mat,1,March 2024\n", "is not a date"),
    "ambiguous date": (HEADER + "ann,tent,1,01/02/2024\n", "--date-format dmy"),
    "invalid number": (HEADER + "ann,tent,two,\n", 'line 2: "two" in column "qty" is not a number'),
    "ambiguous number": ("customer;sku;qty\nann;tent;1.250\n", "--decimal"),
    "id in scientific notation": (HEADER + "ann,6.79848E+12,1,\n", "scientific notation"),
    "no item": (HEADER + "ann,,1,\n", 'column "sku" gives no item_id'),
    "two item columns": ("customer,SKU,Product ID\nann,a,1\n", '--columns "item_id='),
    "no header": ("ann,tent\nbob,mat\n", "--columns"),
    "unquoted comma": (HEADER + "ann,tent, green,1,2024-01-01\n", "line 2: the row has 5 cells and the header 4"),
    "truncated row": (HEADER + VALID_ROW + "bob,ma", "line 3: the row has 2 of"),
    "open quote": (HEADER + 'ann,"tent,1,\n' + VALID_ROW, "line 2: a quote is never closed"),
    "line after a line break": (HEADER + '"a\nb",tent,1,\nbob,mat,x,\n', "line 4:"),
    "long id": (HEADER + f"ann,{'x' * 501},1,\n", "limit of 500 bytes"),
    "long cell": (HEADER + f"ann,{'x' * 1_000_001},1,\n", "limit of 1,000,000 characters"),
    "long line": (gzip.compress(b"x" * 30_000_000, 1), "limit of 10,000,000 characters"),
    "NUL": (HEADER + VALID_ROW * 20 + "ann,te\0nt,1,\n", "aren't text"),
    "truncated gzip": (gzip.compress((HEADER + VALID_ROW * 500).encode())[:-20], "incomplete gzip"),
    "truncated workbook": (b"PK\x03\x04 and no more", "can't be read as a workbook"),
    "truncated parquet": (b"PAR1 and no more", "incomplete Parquet"),
    "JSON array": ('[\n{"customer": 1}\n]', "JSON Lines has one a line"),
    "nested JSON": ('{"customer": {"id": 1}, "sku": "a"}', 'column "customer" is a list, an object'),
    "unknown event": ("user,item,event\nann,tent,sneeze\n", "is not one of view, cart"),
    "empty": ("", "is empty"),
    "error cell": (to_xlsx([["customer", "sku", "qty"], ["#REF!", "tent", 1]]), "is a spreadsheet's error"),
    "error as text": (HEADER + "ann,tent,#N/A,\n", "is a spreadsheet's error"),
    "payments only": ("Date,Gross Sales,Net Sales,Total Collected\n2024-02-13,9,9,9\n", "Items Detail CSV"),
    "Magento's grid": ("ID,Purchase Point,Purchase Date,Bill-to Name\n1,Web,2024-02-13,A B\n", "sales_order_item"),
    "PrestaShop's list": ("ID;Reference;New client;Delivery;Total\n1;XK;0;France;9\n", "order_detail"),
    "unknown language": ("ID,Tyyppi,Tuotetunnus,Nimi,Tags\n1,simple,A,Muki,\n", "language to English"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_load_reports_invalid_file_and_stores_nothing(cli, fetch_rows, case):
    content, message = INVALID_FILES[case]
    Path("good.csv").write_text(HEADER + VALID_ROW)
    Path("bad.csv").write_bytes(content.encode() if isinstance(content, str) else content)

    result = cli("load", "good.csv", "bad.csv")

    assert (result.code, fetch_rows()) == (1, [])
    assert result.err.startswith("bad.csv")
    assert message in result.err
    assert result.err.endswith("Nothing was loaded.\n")


@pytest.mark.parametrize(
    ("cell", "flags", "expected"),
    [
        ("01/02/2024", ["--date-format", "dmy"], make_utc(2024, 2, 1)),
        ("01/02/2024 10:00", ["--date-format", "%m/%d/%Y"], make_utc(2024, 1, 2, 10)),
        ("01.02.2024", [], make_utc(2024, 2, 1)),
        ("2024/02/01 1:05 PM", [], make_utc(2024, 2, 1, 13, 5)),
        ("2024-07-01 10:00", ["--timezone", "Europe/London"], make_utc(2024, 7, 1, 9)),
        ("Mon Jul 01 2024 10:00:00 GMT+0200 (CEST)", [], make_utc(2024, 7, 1, 8)),
        ("2024-07-01 10:00:30 UTC", ["--timezone", "Asia/Tokyo"], make_utc(2024, 7, 1, 10, 0, 30)),
        ("45323.5", [], make_utc(2024, 2, 1, 12)),
        ("20240201", [], make_utc(2024, 2, 1)),
        ("1706745600000", [], make_utc(2024, 2, 1)),
    ],
)
def test_load_parses_time_formats(load, fetch_rows, cell, flags, expected):
    load(f"{HEADER}ann,tent,1,{cell}\n", *flags)
    assert fetch_rows(columns="purchased_at") == [(expected,)]


def test_load_infers_date_order_decimal_mark_and_encoding_from_last_row(load, fetch_rows):
    load(("customer;sku;qty;date\n" + "ann;a;1.250;01/02/2024\n" * 20_000 + "Zoë;b;0,5;13/02/2024\n").encode("cp1252"))
    assert set(fetch_rows(columns="customer_id, quantity, purchased_at")) == {
        ("ann", 1250, make_utc(2024, 2, 1)),
        ("Zoë", 0.5, make_utc(2024, 2, 13)),
    }


def test_load_preserves_ids_and_strips_spreadsheet_formatting(load, fetch_rows):
    load('customer,sku\n17850.0,007\nNULL,"=""008"""\nnan,1E5\n0,1.10\n')
    assert fetch_rows(columns="item_id, customer_id") == [
        ("007", "17850"),
        ("008", None),
        ("1.10", None),
        ("1E5", None),
    ]


def test_load_skips_and_counts_totals_and_repeated_headers(load):
    report = load("sku,customer,qty\ntent,ann,1\nsku,customer,qty\nmat,ann,(2)\nTotal,,-1\n")
    assert (report["stored"], report["returns"], report["skipped"]) == (
        2,
        1,
        {"repeating the header": 1, "of totals": 1},
    )


def test_load_prints_skip_counts_as_json_in_csv_format(run_load):
    [report] = csv.DictReader(run_load("sku,customer,qty\ntent,ann,1\nTotal,,1\n", "--format", "csv").out.splitlines())
    assert (report["stored"], report["skipped"]) == ("1", '{"of totals": 1}')


def test_skip_bad_rows_writes_private_reloadable_rejects_file(load, fetch_rows):
    report = load(HEADER + VALID_ROW + "bob,=mat,two,2024-02-14\n", "--skip-bad-rows")

    rejects = Path(report["rejects"])
    [row] = csv.DictReader(rejects.read_text().splitlines())
    assert (row["rejected_line"], row["sku"], rejects.stat().st_mode & 0o777) == ("3", "'=mat", 0o600)
    load(rejects.read_text().replace(",two,", ",2,"))
    assert fetch_rows(columns="item_id, quantity") == [("=mat", 2), ("tent", 1)]


def test_load_rolls_back_when_killed(database, load, fetch_rows):
    Path("orders.csv").write_text(HEADER + VALID_ROW)
    Path("ratings.csv").write_text("user,item,rating\nann,tent,5\n")
    with database.connection.transaction():
        database.execute("LOCK recsys.ratings IN SHARE MODE")
        with subprocess.Popen(["recsys", "--db", database.conninfo, "load", "orders.csv", "ratings.csv"]) as loader:
            lock_waits = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'recsys.ratings'::regclass"
            wait_until(lambda: loader.poll() is not None or database.execute(lock_waits))
            assert loader.poll() is None
            loader.kill()

    assert load("user,item,rating\nbob,mat,5\n")["stored"] == 1
    assert fetch_rows() == []
