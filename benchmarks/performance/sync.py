"""On synthetic source tables: the initial sync against INSERT ... SELECT, and incremental syncs of 100 orders."""

from statistics import median

from benchmarks.support import synthetic
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    measure_process,
    parse_arguments,
    start_temporary_server,
    time_call,
)
from recsys.database import connect

CREATE_SOURCE_TABLES = """
    CREATE TABLE orders AS
    SELECT DISTINCT order_id AS id, customer_id, purchased_at AS placed_at, purchased_at AS updated_at FROM lines
    ORDER BY id;
    CREATE TABLE products AS
    SELECT DISTINCT item_id AS id, 'Item ' || item_id AS name, 9.5 AS price, timestamptz '2024-01-01' AS updated_at
    FROM lines;
    ALTER TABLE orders ADD PRIMARY KEY (id);
    CREATE INDEX ON orders (updated_at);
    CREATE INDEX ON lines (order_id);
    ALTER TABLE products ADD PRIMARY KEY (id);
    CREATE INDEX ON products (updated_at);
    CREATE VIEW sales AS
    SELECT orders.customer_id, item_id, orders.id AS order_id, quantity, placed_at AS purchased_at, updated_at
    FROM orders JOIN lines ON order_id = orders.id;
    CREATE VIEW catalog AS SELECT id AS item_id, name AS title, price, updated_at FROM products
"""
BASELINE_COPY = """
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at)
    SELECT customer_id, item_id, order_id, quantity, purchased_at FROM sales
"""
INSERT_ORDERS = """
    WITH inserted AS (
        INSERT INTO orders (id, customer_id, placed_at, updated_at)
        SELECT (SELECT max(id) FROM orders) + n, n * 997, now(), now() FROM generate_series(1, 100) n
        RETURNING id
    )
    INSERT INTO lines (order_id, item_id, quantity)
    SELECT id, id * n % 1000, 1 FROM inserted, generate_series(1, 5) n
"""


def create_source_tables(connection, line_count):
    connection.execute("""CREATE TABLE lines (
        customer_id bigint, item_id bigint, order_id bigint, quantity int, purchased_at timestamptz
    )""")
    synthetic.copy_purchases(connection, "lines", line_count)
    connection.execute(f"SET work_mem = '256MB'; {CREATE_SOURCE_TABLES}; RESET work_mem")
    connection.execute("VACUUM (ANALYZE)")


def time_initial_copy(connection, statement):
    connection.execute("CALL recsys.disconnect(); TRUNCATE recsys.purchases")
    connection.execute("CHECKPOINT")
    return time_call(connection.execute, statement)


def main():
    options = parse_arguments(__doc__, lines=10_000_000, copies=1, runs=3)
    with start_temporary_server(), create_installed_database() as conninfo, connect(conninfo) as connection:
        create_source_tables(connection, options.lines)
        copies = [
            [time_initial_copy(connection, statement) for statement in (BASELINE_COPY, "CALL recsys.connect('sales')")]
            for _ in range(options.copies)
        ]
        baseline, initial = map(median, zip(*copies, strict=True))
        print(
            f"Initial sync {initial:.1f} s; INSERT ... SELECT {baseline:.1f} s; ratio {initial / baseline:.2f}",
            flush=True,
        )
        connection.execute("VACUUM (ANALYZE) recsys.purchases")
        print(
            f"Comparing every line: {time_call(connection.execute, 'CALL recsys.sync(full => true)'):.1f} s", flush=True
        )
        seconds = time_call(connection.execute, "CALL recsys.connect(items => 'catalog')")
        print(f"Connecting the catalogue, and comparing every line again: {seconds:.1f} s", flush=True)

        sql_seconds, cli_seconds = [], []
        for _ in range(options.runs):
            connection.execute(INSERT_ORDERS)
            sql_seconds.append(time_call(connection.execute, "CALL recsys.sync()"))
            assert connection.execute("SELECT sum(added) FROM recsys.mirrors").fetchone() == (500,)
            connection.execute(INSERT_ORDERS)
            cli_seconds.append(measure_process(*RECSYS, "--db", conninfo, "sync").seconds)
        print(f"After 100 orders: CALL {median(sql_seconds):.2f} s; the command {median(cli_seconds):.2f} s")


if __name__ == "__main__":
    main()
