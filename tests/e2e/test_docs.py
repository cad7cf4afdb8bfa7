"""Runs the documentation's code snippets unchanged."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from recsys.database import resolve_conninfo
from tests.support.docs import ROOT, extract_snippets


def read_output(command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_readme_snippets_run_on_local_server():
    Path("examples").symlink_to(ROOT / "examples")
    [shell], [sql], [python], [crontab] = (
        extract_snippets("README.md", language) for language in ("sh", "sql", "python", "crontab")
    )

    assert "Camping stove" in read_output(["sh", "-ec", shell])
    assert read_output(["recsys", "psql", "-v", "ON_ERROR_STOP=1"], input=sql).count("Camping stove") == 2
    assert re.fullmatch(r"((?!Camping stove).+\n){5}", read_output([sys.executable, "-c", python]))

    variable, *jobs = crontab.replace("/path/to/venv/bin", str(Path(sys.executable).parent)).splitlines()
    cron_environment = {variable.partition("=")[0]: resolve_conninfo()}
    for job in jobs:
        assert read_output(job.split(maxsplit=5)[5], shell=True, env=cron_environment)


def test_syncing_guide_snippets_connect_source_tables(database, cli):
    [views], [commands] = extract_snippets("docs/syncing.md", "sql"), extract_snippets("docs/syncing.md", "sh")
    database.execute("""
        CREATE TABLE products AS SELECT id, 'Tent' AS name, 'Camping' AS category, 9 AS price, id - 1 AS stock
        FROM generate_series(1, 3) AS id;
        CREATE TABLE orders AS SELECT id, id AS customer_id, now() AS placed_at, now() AS updated_at,
            CASE id WHEN 3 THEN 'cancelled' END AS status
        FROM generate_series(1, 3) AS id;
        CREATE TABLE order_lines AS SELECT orders.id AS order_id, products.id AS product_id, 1 AS quantity
        FROM orders, products
    """)
    database.execute(views)

    assert [cli(*command.split()[1:]).code for command in commands.splitlines()] == [0, 0]
    assert (database.similar_to(2), database.get_interests("3")) == (["3"], {})


def test_loading_guide_query_loads_purchases(database, cli):
    database.execute("""CREATE TABLE old_order_lines (order_id, customer_id, sku, quantity, placed_at, status) AS
        VALUES (1, 7, 'tent', 1, now(), 'paid'), (2, 7, 'mat', 1, now(), 'cancelled')""")

    assert cli(*shlex.split(extract_snippets("docs/loading.md", "sh")[-1])[1:]).code == 0
    assert database.get_interests("7") == {"tent": 1}


def test_reference_page_sql_snippets_run(database):
    for page in ("lists", "customers", "methods", "tables", "tuning"):
        for snippet in extract_snippets(f"docs/{page}.md", "sql"):
            database.execute(snippet)
    assert database.fetch_value("SELECT count(*) FROM recsys.rules") == 4


def test_every_setting_is_documented(database):
    page = (ROOT / "docs/model.md").read_text() + (ROOT / "docs/methods.md").read_text()
    names = database.execute("TABLE recsys.settings")[0]._fields
    assert [name for name in names if f"`{name}`" not in page] == ["only_row"]
