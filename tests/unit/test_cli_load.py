"""The parts of `recsys load` that need no database."""

import gzip
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.ingest.samples import SAMPLES


def test_dry_run_shows_mapping_and_rows_without_database(run, tmp_path):
    Path("orders.csv").write_text(SAMPLES["shopify"].text)
    out = run("load", "orders.csv", "--dry-run").out
    assert "Lineitem sku, else Lineitem name" in out
    assert "ann@example.com" in out.lower()
    assert not (tmp_path / "home").exists()


def test_dry_run_prints_non_ascii_text_in_c_locale():
    Path("orders.csv").write_text("order,item,title\n1,a,Zoë mug\n", "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert b"mug" in subprocess.check_output(["recsys", "load", "orders.csv", "--dry-run"], env=ascii_only)


def test_load_of_missing_file_creates_no_database(run, tmp_path):
    assert "There is no file ordres.csv" in run("load", "ordres.csv").err
    assert not (tmp_path / "home").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_AS.")
@pytest.mark.parametrize(
    ("line", "repeat_count", "message"),
    [(b"a," * 3_000_000 + b"\n", 12, "20,000 cells"), (b'"\n",' * 1_000_000, 30, "10,000,000 characters")],
    ids=["cells", "size"],
)
def test_load_rejects_oversized_row_within_memory_limit(line, repeat_count, message):
    Path("big.csv.gz").write_bytes(gzip.compress(b"order,item\n" + line * repeat_count, 1))
    result = subprocess.run(
        ["recsys", "load", "big.csv.gz", "--dry-run"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2),
        capture_output=True,
        text=True,
    )
    assert f"over the limit of {message}" in result.stderr


@pytest.mark.parametrize(
    ("content", "has_hint"),
    [
        ("order,item,Menge\n1,tea,2\n", True),
        ("order,item,date\n1,tea,soon\n", True),
        ("order,item,qty\n1,tea,--kind\n", False),
    ],
    ids=["unmapped column", "invalid time", "invalid cell that contains a flag"],
)
def test_load_of_several_files_suggests_separate_load_only_for_mapping_errors(run, content, has_hint):
    Path("valid.csv").write_text("order,item\n1,tea\n")
    Path("invalid.csv").write_text(content)
    result = run("load", "valid.csv", "invalid.csv", "--dry-run")
    assert (result.code, "load that one alone" in result.err) == (1, has_hint)
