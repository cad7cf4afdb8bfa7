"""User-owned source tables with integer keys, and the views through which a sync reads them."""

SOURCE_SCHEMA = """
    CREATE TABLE products (id int, name text, price numeric, parent int, tags varchar[], updated_at timestamptz);
    CREATE TABLE orders (id int, buyer text, placed_at timestamptz, is_cancelled boolean, updated_at timestamptz);
    CREATE TABLE lines (id serial, order_id int, product_id int, quantity int);
    CREATE TABLE reviews (customer_id text, item_id int, rating smallint, rated_at timestamp, updated_at timestamptz);
    CREATE INDEX ON orders (id);
    CREATE INDEX ON orders (updated_at);
    CREATE INDEX ON lines (order_id);
    CREATE VIEW sales AS
    SELECT buyer AS customer_id, product_id AS item_id, order_id, quantity * (NOT is_cancelled)::int AS quantity,
        placed_at AS purchased_at, quantity * 2.5 AS amount, updated_at
    FROM orders INNER JOIN lines ON orders.id = order_id;
    CREATE VIEW goods AS
    SELECT id AS item_id, name AS title, price, parent AS group_id, tags, updated_at FROM products;
    INSERT INTO products (id, name, price, parent, tags, updated_at)
    SELECT id, 'Item ' || id, 10, NULL, '{new}', '2024-01-01' FROM generate_series(1, 5) AS id
"""


class SourceTables:
    def __init__(self, database):
        self.database = database
        database.execute(SOURCE_SCHEMA)

    def insert_order(self, order_id, customer_id, *product_ids, placed_at="2024-01-01 12:00Z"):
        self.database.execute(
            "INSERT INTO orders (id, buyer, placed_at, is_cancelled, updated_at) VALUES (%s, %s, %s, FALSE, now())",
            order_id,
            customer_id,
            placed_at,
        )
        self.database.execute(
            "INSERT INTO lines (order_id, product_id, quantity) SELECT %s, unnest(%s), 1", order_id, list(product_ids)
        )

    def update_order(self, order_id, assignment="id = id", *values):
        self.database.execute(f"UPDATE orders SET {assignment}, updated_at = now() WHERE id = %s", *values, order_id)

    def connect(self):
        self.database.execute("CALL recsys.connect('sales', 'goods', 'reviews')")

    def sync(self, arguments=""):
        self.database.execute(f"CALL recsys.sync({arguments})")

    def sync_as_if_large(self):
        """Force an incremental sync. A small source is otherwise always compared in full."""
        self.database.execute(
            "CREATE TEMP TABLE sizes AS TABLE recsys.mirrors; UPDATE recsys.mirrors SET compared_rows = 1e6"
        )
        self.sync()
        assert not self.database.fetch_value("SELECT bool_or(synced_at = compared_at) FROM recsys.mirrors")
        self.database.execute(
            "UPDATE recsys.mirrors SET compared_rows = sizes.compared_rows FROM sizes WHERE sizes.kind = mirrors.kind"
        )
        self.database.execute("DROP TABLE sizes")

    def list_synced_lines(self):
        return self.database.fetch_column(
            "SELECT concat_ws(' ', order_id, customer_id, item_id) FROM recsys.purchases ORDER BY 1"
        )
