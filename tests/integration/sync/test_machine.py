"""After any source changes, a sync makes the mirror equal to the source, with erasures and merges applied."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from recsys import Repository
from tests.support.source_tables import SourceTables

customer_ids = st.sampled_from(["ann", "bob", "Cat@example.com", "cat@example.com", "dan"])
optional_customer_ids = customer_ids | st.none()
product_ids = st.integers(1, 6)
order_indexes = st.integers(0, 100)
EDITS = [
    "UPDATE lines SET product_id = %(product)s WHERE id = (SELECT min(id) FROM lines WHERE order_id = %(order)s)",
    "UPDATE lines SET quantity = %(product)s - 2 WHERE id = (SELECT max(id) FROM lines WHERE order_id = %(order)s)",
    "INSERT INTO lines (order_id, product_id, quantity) VALUES (%(order)s, %(product)s, 1)",
    "DELETE FROM lines WHERE id = (SELECT id FROM lines WHERE order_id = %(order)s ORDER BY id OFFSET 1 LIMIT 1)",
    "UPDATE orders SET is_cancelled = NOT is_cancelled WHERE id = %(order)s",
    "UPDATE orders SET buyer = %(buyer)s WHERE id = %(order)s",
    "UPDATE orders SET placed_at = placed_at + interval '1 hour' WHERE id = %(order)s",
]
DELETIONS = [
    "DELETE FROM orders WHERE id = %(order)s",
    "DELETE FROM lines WHERE product_id = %(product)s AND order_id > 0",
    "DELETE FROM products WHERE id = %(product)s",
    "DELETE FROM reviews WHERE item_id = %(product)s",
]


class SyncMachine(RuleBasedStateMachine):
    def __init__(self, source):
        super().__init__()
        self.source = source
        self.database = source.database
        self.repository = Repository(source.database.connection)
        self.order_count = 0
        self.erased_customers = set()
        self.erased_orders = set()
        self.merge_targets = {}
        self.has_deleted = False

    @initialize()
    def reset_database(self):
        self.database.clear()
        self.database.execute("""
            CALL recsys.disconnect(); DELETE FROM recsys._erasures; DELETE FROM recsys.merged_customers;
            DELETE FROM orders; DELETE FROM lines; DELETE FROM reviews
        """)
        self.source.connect()
        for buyer in ("ann", "bob", None):
            self.insert_order(buyer, [1, 2, 2], is_recorded=False)
        self.sync("full")

    @rule(buyer=optional_customer_ids, basket=st.lists(product_ids, min_size=1, max_size=3), is_recorded=st.booleans())
    def insert_order(self, buyer, basket, is_recorded):
        self.order_count += 1
        self.source.insert_order(self.order_count, buyer, *basket)
        if is_recorded and self.resolve_customer(buyer) not in self.erased_customers:
            for product in basket:
                self.repository.record_purchase(
                    buyer, product, order_id=self.order_count, purchased_at="2024-01-01 12:01Z"
                )
            # Sync now: if the source deleted the order first, the recorded rows would never be replaced.
            self.sync("incremental")

    @rule(edit=st.sampled_from(EDITS), order_index=order_indexes, product=product_ids, buyer=optional_customer_ids)
    def update_order(self, edit, order_index, product, buyer):
        order = 1 + order_index % self.order_count
        self.database.connection.execute(edit, {"order": order, "product": product, "buyer": buyer})
        self.source.update_order(order)

    @rule(deletion=st.sampled_from(DELETIONS), order_index=order_indexes, product=product_ids)
    def delete_source_rows(self, deletion, order_index, product):
        self.database.connection.execute(deletion, {"order": 1 + order_index % self.order_count, "product": product})
        self.has_deleted = True

    @rule(product=product_ids, name=st.sampled_from(["Tent", "NULL", None]), parent=st.sampled_from([90, None]))
    def replace_product(self, product, name, parent):
        self.database.execute("DELETE FROM products WHERE id = %s", product)
        self.database.execute(
            "INSERT INTO products (id, name, price, parent, updated_at) VALUES (%s, %s, %s, %s, now())",
            product,
            name,
            parent,
            parent,
        )

    @rule(buyer=customer_ids, product=product_ids, rating=st.integers(1, 5))
    def replace_review(self, buyer, product, rating):
        self.database.execute("DELETE FROM reviews WHERE (customer_id, item_id) = (%s, %s)", buyer, product)
        self.database.execute(
            "INSERT INTO reviews (customer_id, item_id, rating, rated_at, updated_at) "
            "VALUES (%s, %s, %s, '2024-01-01', now())",
            buyer,
            product,
            rating,
        )

    @rule(buyer=customer_ids)
    def erase_customer(self, buyer):
        customer_id = self.resolve_customer(buyer)
        self.erased_orders |= set(
            self.database.fetch_column(
                "SELECT order_id FROM recsys.purchases WHERE lower(customer_id) = %s", customer_id
            )
        )
        self.repository.forget_customer(customer_id)
        self.erased_customers |= {customer_id} | {
            from_id for from_id, into_id in self.merge_targets.items() if into_id == customer_id
        }

    @rule(buyer=st.sampled_from(["ann", "dan"]))
    def merge_into_bob(self, buyer):
        if not {buyer, "bob"} & self.erased_customers:
            self.repository.merge_customers(buyer, "bob")
            self.merge_targets[buyer] = "bob"

    @rule(mode=st.sampled_from(["incremental", "incremental", "full", "refresh"]))
    def sync(self, mode):
        if mode == "incremental" and not self.has_deleted:
            self.source.sync_as_if_large()
        elif mode == "refresh" and not self.has_deleted:
            self.database.refresh()
        else:
            self.source.sync("force => true")
        self.has_deleted = False

        select_purchases = "SELECT customer_id, order_id::text, item_id::text, quantity, purchased_at, amount FROM"
        assert self.count_rows(f"{select_purchases} recsys.purchases") == Counter(
            self.iter_expected_rows(f"{select_purchases} sales WHERE quantity <> 0")
        )
        select_ratings = "SELECT customer_id, NULL AS order_id, item_id::text, rating::int FROM"
        assert self.count_rows(f"{select_ratings} recsys.ratings") == Counter(
            set(self.iter_expected_rows(f"{select_ratings} reviews"))
        )
        select_items = "SELECT item_id::text, title, price, group_id::text, tags::text FROM"
        assert self.count_rows(f"{select_items} recsys.items") == self.count_rows(f"{select_items} goods")

    def teardown(self):
        self.sync("incremental")

    def resolve_customer(self, buyer):
        return buyer and self.merge_targets.get(buyer.lower(), buyer.lower())

    def count_rows(self, query):
        return Counter(
            (first_column and first_column.lower(), *rest) for first_column, *rest in self.database.execute(query)
        )

    def iter_expected_rows(self, query):
        for buyer, order, *rest in self.database.execute(query):
            if self.resolve_customer(buyer) not in self.erased_customers and order not in self.erased_orders:
                yield (self.resolve_customer(buyer), order, *rest)


def test_sync_keeps_mirror_equal_to_source(database):
    source = SourceTables(database)
    run_state_machine_as_test(lambda: SyncMachine(source), settings=settings(max_examples=40, stateful_step_count=30))
