"""After any sequence of writes and refreshes, the changed items' lists match the NumPy reference model."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support import strategies
from tests.support.strategies import ITEMS, assert_pairs_match, customers, days, insert_rows, remove_ties


class RefreshMachine(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.database, self.purchases, self.ratings, self.changed_items = database, [], [], set()

    @initialize(purchases=strategies.purchases, ratings=strategies.ratings, config=strategies.model_settings)
    def build_initial_model(self, purchases, ratings, config):
        self.database.clear()
        self.database.update_settings(**config, hide_dormant=False)
        self.config = config
        # Item "a" is withheld, so that a refresh sees it as a new product.
        self.insert_lines([row for row in purchases if row[1] != "a"], [row for row in ratings if row[1] != "a"])
        self.database.rebuild()
        self.changed_items.clear()

    @rule(purchases=st.lists(strategies.purchase, max_size=6), ratings=st.lists(strategies.rating, max_size=2))
    def insert_lines(self, purchases, ratings):
        purchases, ratings = remove_ties(purchases, self.config), remove_ties(ratings, self.config)
        insert_rows(self.database, purchases, ratings)
        self.purchases += purchases
        self.ratings += ratings
        self.changed_items |= {row[1] for row in purchases + ratings}

    @rule(index=st.integers(0, 100), day=days)
    def insert_return(self, index, day):
        for customer, item, order, *_ in self.purchases[index % max(len(self.purchases), 1) :][:1]:
            self.insert_lines([(customer, item, order, -2, day)], [])

    @rule(customer=customers, item=strategies.items)
    def delete_lines(self, customer, item):
        for table in ("purchases", "ratings"):
            self.database.execute(f"DELETE FROM recsys.{table} WHERE customer_id = %s AND item_id = %s", customer, item)
        self.remove_rows(lambda row: row[:2] == (customer, item))

    @rule(customer=customers)
    def forget_customer(self, customer):
        self.database.call("forget_customer", customer)
        self.remove_rows(lambda row: row[0] == customer)

    def remove_rows(self, predicate):
        self.changed_items |= {row[1] for row in self.purchases + self.ratings if predicate(row)}
        self.purchases = [row for row in self.purchases if not predicate(row)]
        self.ratings = [row for row in self.ratings if not predicate(row)]

    @rule()
    def refresh(self):
        self.database.execute("UPDATE recsys.builds SET pairs = 0")  # Disables the check for a nearly empty model.
        assert self.database.refresh().reason is None
        assert_pairs_match(self.database, self.purchases, self.ratings, self.changed_items)
        sold = self.database.fetch_column("SELECT item_id FROM recsys.item_stats WHERE buyers > 0 ORDER BY 1")
        assert sorted(self.database.best_sellers(n=100)) == sold
        self.changed_items.clear()

    def teardown(self):
        self.refresh()
        # A line with quantity 0 marks each product dirty, so all lists are recomputed from the stored chunks and norms.
        self.insert_lines([("c0", item, "none", 0, 0) for item in ITEMS], [])
        self.refresh()


def test_refresh_matches_reference_after_random_writes(database):
    run_state_machine_as_test(
        lambda: RefreshMachine(database), settings=settings(max_examples=40, stateful_step_count=14)
    )
