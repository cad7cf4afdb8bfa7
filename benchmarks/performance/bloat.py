"""Growth of the schema over 30 rebuilds, run by the CLI (cron and systemd) or by the documented pg_cron statements."""

import re
from pathlib import Path

from benchmarks.support import synthetic
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    measure_process,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
)
from recsys.database import connect

SCHEDULING_PAGE = Path(__file__).parents[2] / "docs/scheduling.md"
PG_CRON_STATEMENTS = re.findall(r"'((?:CALL|VACUUM) [^']+)'", SCHEDULING_PAGE.read_text())
SELECT_SIZES = """
    SELECT sum(pg_total_relation_size(oid)), sum(pg_total_relation_size(oid)) FILTER (WHERE relname <> 'purchases')
    FROM pg_class
    WHERE relnamespace = 'recsys'::regnamespace AND relkind = 'r'
"""
INSERT_DAILY_ORDERS = """
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, purchased_at)
    SELECT 'new ' || customer_id || %(day)s, item_id, order_id || %(day)s, purchased_at FROM recsys.purchases
    WHERE abs(hashtext(customer_id || %(day)s)) %% 1000 = 0
"""


def run_cli_jobs(conninfo, _connection):
    for command in ("refresh", "rebuild"):
        measure_process(*RECSYS, "--db", conninfo, command)


def run_pg_cron_jobs(_conninfo, connection):
    for statement in PG_CRON_STATEMENTS:
        connection.execute(statement)


def main():
    options = parse_arguments(__doc__, purchases=100_000)
    with start_temporary_server():
        for label, run_jobs in {"CLI": run_cli_jobs, "pg_cron": run_pg_cron_jobs}.items():
            with create_installed_database() as conninfo, connect(conninfo) as connection:
                synthetic.insert_purchases(conninfo, options.purchases)
                measure_rebuild(conninfo)
                total_before, derived_before = connection.execute(SELECT_SIZES).fetchone()
                for day in range(30):
                    connection.execute(INSERT_DAILY_ORDERS, {"day": f" {day}"})
                    run_jobs(conninfo, connection)
                total_after, derived_after = connection.execute(SELECT_SIZES).fetchone()
                print(
                    f"{label}: {total_before / 2**20:.0f} MB grew {total_after / total_before:.2f} times; "
                    f"without the purchases, {derived_after / derived_before:.2f} times",
                    flush=True,
                )


if __name__ == "__main__":
    main()
