import json
from pathlib import Path

import pytest

from tests.integration.ingest.samples import COLUMNS


@pytest.fixture
def run_load(cli):
    """Writes `content` to a file, runs `recsys load` on it with `flags`, and returns the exit code and output."""

    def run_load(content, *flags):
        Path("orders.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("load", "orders.csv", *flags)

    return run_load


@pytest.fixture
def load(run_load):
    """Like `run_load`, but asserts success and that every row is accounted for. Returns the JSON report."""

    def load(content, *flags):
        result = run_load(content, *flags, "--format", "json")
        assert result.code == 0, result.err
        [report] = json.loads(result.out)
        assert report["read"] == report["stored"] + sum(report["skipped"].values())
        return report

    return load


@pytest.fixture
def fetch_rows(database):
    """Returns `columns` of `table` as sorted tuples."""

    def fetch_rows(table="purchases", columns=None):
        select = f"SELECT * FROM (SELECT {columns or COLUMNS[table]} FROM recsys.{table}) AS result ORDER BY result"
        return [tuple(row) for row in database.connection.execute(select)]

    return fetch_rows
