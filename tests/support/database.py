"""A test database, with helpers that write rows, build the model and read results.

In the helpers, `items` is a space-separated string of item ids, and `on` is a number of days after START, or None.
"""

from datetime import UTC, datetime, timedelta

from psycopg.conninfo import make_conninfo
from psycopg.rows import namedtuple_row
from sqlalchemy import URL

from recsys.model.build import rebuild

START = datetime(2024, 1, 1, tzinfo=UTC)
NEXT_ITEMS = "SELECT item_id, similar_item_id, score, shared_customers FROM recsys._pairs WHERE scope = 'next'"


def to_timestamp(days):
    return None if days is None else START + timedelta(days=days)


class Database:
    def __init__(self, conninfo, connection):
        self.conninfo = conninfo
        self.connection = connection

    def get_role_conninfo(self, role):
        """Returns a connection string whose sessions run as `role`."""
        return make_conninfo(self.conninfo, options=f"-c role={role}")

    def get_url(self, driver="psycopg"):
        """Returns a SQLAlchemy URL for `driver`."""
        info = self.connection.info
        url = URL.create(f"postgresql+{driver}", info.user, info.password or None, port=info.port, database=info.dbname)
        if not info.host.startswith("/"):
            return url.set(host=info.host)
        socket = {"unix_sock": f"{info.host}/.s.PGSQL.{info.port}"} if driver == "pg8000" else {"host": info.host}
        return url.set(query=socket)

    def execute(self, statement, *parameters):
        """Returns the rows of `statement` as named tuples, or None if it has no result set."""
        cursor = self.connection.cursor(row_factory=namedtuple_row).execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None

    def fetch_column(self, statement, *parameters):
        return [row[0] for row in self.execute(statement, *parameters)]

    def fetch_value(self, statement, *parameters):
        [value] = self.fetch_column(statement, *parameters)
        return value

    def insert(self, table, **columns):
        placeholders = ", ".join(["%s"] * len(columns))
        self.execute(f"INSERT INTO recsys.{table} ({', '.join(columns)}) VALUES ({placeholders})", *columns.values())

    def insert_purchases(self, on=0, quantity=1, **baskets):
        """Inserts one order for each keyword in `baskets`, which maps a customer id to its items."""
        for customer, items in baskets.items():
            self.insert_order(items, customer_id=customer, on=on, quantity=quantity)

    def insert_order(self, items, customer_id=None, order_id=None, on=0, quantity=1, source=None):
        order_id = order_id or self.fetch_value("SELECT gen_random_uuid()::text")
        self.execute(
            "INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at, source) "
            "SELECT %s, unnest(%s::text[]), %s, %s, %s, %s",
            *(customer_id, items.split(), order_id, quantity, to_timestamp(on), source),
        )

    def insert_buyers(self, count, items, on=0):
        """Inserts an order of `items` for each of `count` new customers."""
        for _ in range(count):
            self.insert_order(items, customer_id=self.fetch_value("SELECT gen_random_uuid()::text"), on=on)

    def insert_ratings(self, customer, on=0, **ratings):
        for item, rating in ratings.items():
            self.insert("ratings", customer_id=customer, item_id=item, rating=rating, rated_at=to_timestamp(on))

    def insert_events(self, customer, kind, items, on=0):
        for item in items.split():
            self.insert("events", customer_id=customer, item_id=item, kind=kind, occurred_at=to_timestamp(on))

    def insert_rule(self, action, item_id=None, **columns):
        self.insert("rules", action=action, item_id=item_id, **columns)

    def upsert_items(self, items, **columns):
        update = f"UPDATE recsys.items SET {_format_assignments(columns)} WHERE item_id = %s"
        for item in items.split():
            self.execute("INSERT INTO recsys.items (item_id) VALUES (%s) ON CONFLICT DO NOTHING", item)
            self.execute(update, *columns.values(), item)

    def update_settings(self, **settings):
        self.execute(f"UPDATE recsys.settings SET {_format_assignments(settings)}", *settings.values())

    def use_preset(self, name):
        self.execute("SELECT recsys.use_preset(%s)", name)

    def rebuild(self):
        self.execute("CALL recsys.rebuild()")

    def refresh(self):
        """Refreshes the model, and returns the latest row of builds."""
        self.execute("CALL recsys.refresh()")
        return self.execute("TABLE recsys.builds ORDER BY build_id DESC LIMIT 1")[0]

    def insert_synthetic_orders(self, lines, customers, items):
        """Inserts `lines` lines in orders of three, for up to `customers` and `items` ids, skewed to low item ids."""
        self.execute(
            """
            INSERT INTO recsys.purchases (customer_id, item_id, order_id, purchased_at)
            SELECT n / 3 %% %s, (n::bigint * n %% 1009) %% (1 + n %% %s), n / 3, %s + n / 3 * interval '1 minute'
            FROM generate_series(1, %s) AS n
            """,
            *(customers, items, START, lines),
        )

    def run_during_rebuild(self, action):
        """Calls `action` after a rebuild has read the histories and before it publishes. Returns its result."""
        results = []

        def progress(stage, *_):
            if stage == "publish":
                results.append(action())

        rebuild(self.conninfo, progress=progress)
        [result] = results
        return result

    def list_tables(self, condition="TRUE"):
        """Returns the qualified names of the recsys tables whose pg_class rows match `condition`."""
        return self.fetch_column(
            "SELECT 'recsys.' || relname FROM pg_class "
            f"WHERE relnamespace = 'recsys'::regnamespace AND relkind = 'r' AND {condition} ORDER BY 1"
        )

    def count_staged_rows(self):
        """Returns the total row count of the staging tables, which are the unlogged ones."""
        tables = self.list_tables("relpersistence = 'u'")
        assert tables
        return sum(self.fetch_value(f"SELECT count(*) FROM {table}") for table in tables)

    def count_pending(self):
        return self.fetch_value("SELECT pending FROM recsys.status(sample => 0)")

    def list_customer_ids(self):
        """Returns the customer_id of each purchase, rating and event, sorted."""
        selects = (f"SELECT customer_id FROM recsys.{table}" for table in ("purchases", "ratings", "events"))
        return self.fetch_column(" UNION ALL ".join(selects) + " ORDER BY 1")

    def contains_text(self, text):
        """Returns whether any table in the database contains `text`, ignoring case."""
        tables = self.fetch_column("SELECT oid::regclass::text FROM pg_class WHERE oid >= 16384 AND relkind = 'r'")
        rows = (row for table in tables for row in self.fetch_column(f"SELECT any_row::text FROM {table} AS any_row"))
        return any(text.lower() in row.lower() for row in rows)

    def clear(self):
        self.execute("DELETE FROM recsys.purchases; DELETE FROM recsys.ratings; DELETE FROM recsys.items")
        self.execute("DELETE FROM recsys.events; DELETE FROM recsys.rules; DELETE FROM recsys.builds")
        self.use_preset("default")

    def call(self, function, *arguments, **options):
        """Returns the rows of recsys.`function`, called with positional `arguments` and keyword `options`."""
        placeholders = ["%s"] * len(arguments) + [f"{name} => %s" for name in options]
        return self.execute(
            f"SELECT * FROM recsys.{function}({', '.join(placeholders)})", *arguments, *options.values()
        )

    def fetch_ids(self, function, *arguments, **options):
        return [row.item_id for row in self.call(function, *arguments, **options)]

    def recommend(self, customer, **options):
        return self.fetch_ids("recommend", customer, **options)

    def similar_to(self, item, **options):
        return self.fetch_ids("similar_to", item, **options)

    def best_sellers(self, **options):
        return self.fetch_ids("best_sellers", **options)

    def get_interests(self, customer):
        return dict(self.execute("SELECT item_id, interest FROM recsys.interests WHERE customer_id = %s", customer))

    def get_pairs(self, table="similar_items"):
        """Returns {(item_id, similar_item_id): score} from `table`."""
        return {(row.item_id, row.similar_item_id): row.score for row in self.execute(f"TABLE recsys.{table}")}

    def get_next_pairs(self):
        return {(row.item_id, row.similar_item_id): row.score for row in self.execute(NEXT_ITEMS)}


def _format_assignments(columns):
    return ", ".join(f"{name} = %s" for name in columns)
