"""After any writes in any order, the stored rows equal those of `WriteModel`, and no table holds an erased id."""

import csv
import json
from collections import Counter
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from recsys.ingest.inputs import open_mapped_files
from recsys.ingest.load import load
from recsys.ingest.options import Kind, LoadOptions
from tests.integration.ingest.write_model import Feedback, Order, WriteModel
from tests.support.source_tables import SourceTables

# An id is merged only into a later one, so that there are no cycles.
CUSTOMERS = [["kiosk-1"], ["ann@x.com", "Ann@x.com", "ANN@X.COM"], ["zoë@x.com", "ZOË@x.com"], ["member-3"]]
START = datetime(2024, 1, 1, 0, 0, 30, tzinfo=UTC)
# Longer than the ten minutes in which two receipts match, and no time zone's offset.
TICK = timedelta(minutes=197)
TIME_COLUMNS = {"purchases": "purchased_at", "ratings": "rated_at", "events": "occurred_at"}

CREATE_SOURCE = """
    CREATE TABLE order_lines (
        customer_id text, order_id int, item_id text, quantity int, purchased_at timestamptz, updated_at timestamptz,
        order_index int
    )
"""
RESET_DATABASE = """
    CALL recsys.disconnect(); DELETE FROM order_lines; DELETE FROM recsys.purchases; DELETE FROM recsys.ratings;
    DELETE FROM recsys.events; DELETE FROM recsys.cancelled_orders; DELETE FROM recsys._returns;
    DELETE FROM recsys._erasures; DELETE FROM recsys.merged_customers; DELETE FROM recsys._batches;
    DELETE FROM recsys.pending
"""
# Replaces the times that the server's clock gave with the simulated time.
BACKDATE_ROWS = """
    WITH
        purchases AS (UPDATE recsys.purchases SET purchased_at = %(now)s WHERE purchased_at > '2026-01-01'),
        ratings AS (UPDATE recsys.ratings SET rated_at = %(now)s WHERE rated_at > '2026-01-01'),
        events AS (UPDATE recsys.events SET occurred_at = %(now)s WHERE occurred_at > '2026-01-01'),
        returns AS (UPDATE recsys._returns SET returned_at = %(now)s WHERE returned_at > '2026-01-01'),
        merges AS (UPDATE recsys.merged_customers SET merged_at = %(now)s WHERE merged_at > '2026-01-01')
    UPDATE recsys._erasures
    SET times = ARRAY(SELECT CASE WHEN time > '2026-01-01' THEN %(now)s ELSE time END FROM unnest(times) AS time)
"""
SELECT_ROWS = """
    SELECT CASE WHEN quantity > 0 THEN 'sale' ELSE 'return' END, customer_id, source, split_part(order_id, ' ~', 1),
        item_id, CASE WHEN quantity > 0 THEN purchased_at END, abs(quantity)::int
    FROM recsys.purchases
    UNION ALL SELECT 'ratings', customer_id, NULL, NULL, item_id, rated_at, 1 FROM recsys.ratings
    UNION ALL SELECT 'events', customer_id, NULL, NULL, item_id, occurred_at, 1 FROM recsys.events
"""

customer_ids = st.sampled_from(CUSTOMERS).flatmap(st.sampled_from)
item_ids = st.sampled_from(["TEA", "MILK", "TENT"])
indexes = st.integers(0, 11)
WRITERS = ["file", "batch", "single"]


def select_element(elements, index):
    """Counts `index` from the newest of `elements`. Returns None if there are none."""
    return elements[-1 - index % len(elements)] if elements else None


class WriteMachine(RuleBasedStateMachine):
    def __init__(self, source):
        super().__init__()
        self.source, self.database = source, source.database
        self.model = WriteModel()
        self.now = START
        self.batch_ids = map(str, count())
        self.keyed_calls = []
        self.feedback = []
        self.source_orders = {}
        self.erased_ids = set()
        self.is_connected = self.needs_full_sync = False
        self.database.execute(RESET_DATABASE)

    # Orders

    @initialize(customers=st.lists(st.none() | customer_ids, min_size=3, max_size=3), data=st.data())
    def place_first_orders(self, customers, data):
        for customer_id in customers:
            writer = data.draw(st.sampled_from(["batch", "source", "file", "insert"]))
            self.place_order(customer_id, "7", None, {"TEA": 3, "MILK": 2}, writer, is_simultaneous=False)

    @rule(
        customer_id=st.none() | customer_ids,
        number=st.sampled_from(["7", "8", "70"]),
        source=st.sampled_from([None, None, "till"]),
        units=st.dictionaries(item_ids, st.integers(1, 3), min_size=1),
        writer=st.sampled_from([*WRITERS, "live", "insert", "source", None]),
        is_simultaneous=st.booleans(),
    )
    def place_order(self, customer_id, number, source, units, writer, is_simultaneous):
        # Only known customers share a time: a guest's order at the time of another may be a copy of it.
        previous = select_element(self.model.orders, 0)
        if not (is_simultaneous and customer_id and previous and previous.customer_id):
            self.now += TICK
        order = Order(source, number, customer_id, self.now, tuple(units.items()))
        self.model.orders.append(order)
        if self.model.has_ambiguous_orders():
            self.model.orders.pop()
            return
        self.erased_ids.discard(self.model.resolve_order_owner(order))
        # These two writers keep the number as the id, and only the id keeps two guests apart.
        if writer in ("live", "insert") and self.model.list_guest_collisions(order):
            writer = "single"
        # A plain INSERT does not follow merges.
        if writer == "insert" and customer_id and self.model.is_merged(customer_id):
            writer = "single"
        if writer:
            self.send_orders([order], writer)

    @rule(order_indexes=st.lists(indexes, min_size=1, max_size=4), writer=st.sampled_from([*WRITERS, "source"]))
    def send_earlier_orders(self, order_indexes, writer):
        orders = dict.fromkeys(select_element(self.model.orders, index) for index in order_indexes)
        self.send_orders(list(orders), writer)

    @rule(index=indexes)
    def repeat_call_with_batch_id(self, index):
        if call := select_element(self.keyed_calls, index):
            call()

    def send_orders(self, orders, writer):
        if writer == "source":
            for order in orders:
                # A source is assumed to give each guest's order its own number.
                collisions = {order, *self.model.list_guest_collisions(order)}
                if order.source is None and not collisions & self.source_orders.keys():
                    self.write_source_order(order, Counter(dict(order.lines)))
            return
        self.write_rows("purchases", [row for order in orders for row in self.build_rows(order)], writer)
        for order in orders:
            self.model.store_sale(order)

    # The connected source

    @rule(is_full=st.booleans())
    def sync(self, is_full):
        if not self.is_connected:
            self.database.execute("CALL recsys.connect('order_lines', force => TRUE)")
        elif is_full or self.needs_full_sync:
            self.source.sync("force => TRUE")
        else:
            self.source.sync_as_if_large()
        self.is_connected, self.needs_full_sync = True, False
        self.model.sync(self.source_orders)

    @rule(index=indexes)
    def delete_source_order(self, index):
        if order := select_element(list(self.source_orders), index):
            self.write_source_order(order, Counter())
            del self.source_orders[order]
            self.sync(is_full=True)

    def write_source_order(self, order, units):
        order_index = self.model.orders.index(order)
        self.source_orders[order] = units
        self.database.execute("DELETE FROM order_lines WHERE order_index = %s", order_index)
        self.database.execute(
            "INSERT INTO order_lines SELECT %s, %s, unnest(%s::text[]), unnest(%s::int[]), %s, now(), %s",
            *(order.customer_id, order.number, list(units), list(units.values()), order.placed_at, order_index),
        )

    # Cancellations and returns

    @rule(index=indexes, names_customer=st.booleans())
    def cancel_order(self, index, names_customer):
        order = select_element(self.model.orders, index)
        if order in self.model.list_sold_orders():
            arguments, is_ambiguous = self.identify_order(order, names_customer)
            if is_ambiguous or self.model.states[order].is_synced:
                with pytest.raises(psycopg.DataError, match="nothing was changed"):
                    self.database.call("cancel_order", **arguments)
            else:
                assert self.database.call("cancel_order", **arguments) == [(True,)]
                self.model.states[order].is_cancelled = True
        elif order.customer_id and order not in self.model.states:
            owner = self.model.resolve_order_owner(order)
            if owner == self.model.resolve_owner(order.customer_id, self.now + TICK):
                assert self.database.call("cancel_order", order.number, order.source, order.customer_id) == [(False,)]
                self.model.receive_order(order).is_cancelled = True

    @rule(index=indexes)
    def load_cancellation(self, index):
        order = select_element(self.model.orders, index)
        self.write_rows("purchases", [row | {"status": "cancelled"} for row in self.build_rows(order)], "file")
        self.model.store_sale(order)
        self.model.receive_order(order).is_cancelled = True

    @rule(index=indexes, names_customer=st.booleans())
    def record_return(self, index, names_customer):
        if order := select_element(self.model.list_sold_orders(), index):
            item_id = next(iter(self.model.states[order].sold))
            arguments, is_ambiguous = self.identify_order(order, names_customer, item_id)
            call = partial(self.call_with_batch_id, "record_return", **arguments, item_id=item_id, quantity=1)
            if is_ambiguous:
                with pytest.raises(psycopg.DataError, match="nothing was changed"):
                    call()
            else:
                assert call() == [(self.model.record_return(order, item_id),)]
                self.now += TICK
                self.backdate_rows()
                self.now += TICK

    @rule(index=indexes, includes_sale=st.booleans())
    def load_return(self, index, includes_sale):
        order = select_element(self.model.orders, index)
        sale_rows = self.build_rows(order)
        return_row = sale_rows[0] | {"quantity": -1}
        # Only its time ties a guest's return to one of several receipts.
        if order.customer_id:
            return_row["purchased_at"] += TICK / 3
        has_other_owner = self.model.receive_order(order).owner != self.model.resolve_order_owner(order)
        if includes_sale or has_other_owner or not order.customer_id:
            self.write_rows("purchases", [*sale_rows, return_row], "file")
            self.model.store_sale(order)
        else:
            self.write_rows("purchases", [return_row], "file")
        self.model.receive_order(order).file_returns[return_row["item_id"]] = 1

    @rule(index=indexes, is_full=st.booleans(), syncs_first=st.booleans(), unit_count=st.integers(1, 3))
    def lower_source_quantity(self, index, is_full, syncs_first, unit_count):
        if order := select_element(list(self.source_orders), index):
            (item_id, _), units = order.lines[0], self.source_orders[order].copy()
            units[item_id] = max(units[item_id] - unit_count, 0)
            # An order with no units left is a deleted one.
            if units.total():
                if syncs_first:
                    self.sync(is_full)
                self.write_source_order(order, units)
                self.sync(is_full)

    def identify_order(self, order, names_customer, item_id=None):
        """Returns the arguments that name a stored `order`, and whether they match another order too."""
        owner = self.model.states[order].owner
        order_id = self.fetch_order_id(order)
        customer_id = (owner or "") if names_customer else None
        is_ambiguous = any(
            (other.source, other.number) == (order.source, order.number)
            and (not names_customer or self.model.states[other].owner == owner)
            and (item_id is None or self.model.states[other].sold[item_id])
            and self.fetch_order_id(other) == order_id
            for other in self.model.list_sold_orders()
            if other != order
        )
        return {"order_id": order_id, "source": order.source, "customer_id": customer_id}, is_ambiguous

    def fetch_order_id(self, order):
        """Returns the id under which `order` is stored, such as "7 ~2"."""
        owner = self.model.states[order].owner
        [order_id] = {
            row.order_id
            for row in self.database.execute("SELECT * FROM recsys.purchases WHERE purchased_at = %s", order.placed_at)
            if (row.customer_id and row.customer_id.lower(), row.source) == (owner, order.source)
            and row.order_id.split(" ~")[0] == order.number
        }
        return order_id

    # Customers

    @rule(
        kind=st.sampled_from(["ratings", "events"]),
        customer_id=customer_ids,
        item_id=item_ids,
        writer=st.sampled_from([*WRITERS, "live"]),
        resent_index=st.none() | indexes,
    )
    def send_feedback(self, kind, customer_id, item_id, writer, resent_index):
        if self.feedback and resent_index is not None and writer != "live":
            feedback = select_element(self.feedback, resent_index)
        else:
            self.now += TICK
            self.feedback.append(feedback := Feedback(kind, customer_id, item_id, self.now))
        row = {"customer_id": feedback.customer_id, "item_id": feedback.item_id}
        row |= {"rating": 4} if feedback.kind == "ratings" else {"kind": "view"}
        self.write_rows(feedback.kind, [row | {TIME_COLUMNS[feedback.kind]: feedback.happened_at}], writer)
        self.model.store_feedback(feedback)
        self.erased_ids.discard(self.model.resolve_owner(feedback.customer_id, feedback.happened_at))

    @rule(pair=st.sampled_from([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]), spelling=st.integers(0, 2))
    def merge_customers(self, pair, spelling):
        from_id, into_id = (select_element(CUSTOMERS[index], spelling) for index in pair)
        merged_model = deepcopy(self.model)
        merged_model.merge(from_id, into_id, self.now + TICK)
        if not merged_model.has_ambiguous_orders():
            self.model = merged_model
            self.erased_ids -= {from_id.lower(), self.model.resolve_owner(into_id, self.now + TICK)}
            self.change_owner("merge_customers", from_id, into_id)

    @rule(customer_id=customer_ids)
    def erase_customer(self, customer_id):
        if self.model.is_merged(customer_id):
            with pytest.raises(psycopg.DataError, match="nothing was erased"):
                self.database.call("forget_customer", customer_id)
        else:
            self.erased_ids |= self.model.erase(customer_id, self.now + TICK)
            self.change_owner("forget_customer", customer_id)

    def change_owner(self, function, *customer_ids):
        self.now += TICK
        self.database.call(function, *customer_ids)
        self.backdate_rows()
        self.now += TICK
        # A merge or an erasure does not change the source's updated_at.
        self.needs_full_sync = True

    # Writers

    def build_rows(self, order):
        header = {"customer_id": order.customer_id, "order_id": order.number, "source": order.source}
        return [
            header | {"item_id": item_id, "quantity": quantity, "purchased_at": order.placed_at}
            for item_id, quantity in order.lines
        ]

    def write_rows(self, kind, rows, writer):
        if writer == "file":
            self.load_file(kind, rows)
        elif writer == "batch":
            self.call_with_batch_id("write_batch", kind=kind, rows=json.dumps(rows, default=str))
        elif writer == "insert":
            for row in rows:
                self.database.insert(kind, **row)
        else:
            function = {"purchases": "record_purchase", "ratings": "rate", "events": "record_event"}[kind]
            for row in rows:
                self.call_with_batch_id(function, **row | ({TIME_COLUMNS[kind]: None} if writer == "live" else {}))
            if writer == "live":
                self.backdate_rows()

    def load_file(self, kind, rows):
        with Path("rows.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        options = LoadOptions(kind=Kind(kind))
        with open_mapped_files(["rows.csv"], options, lambda _: None) as mappings:
            load(self.database.conninfo, mappings, options)

    def call_with_batch_id(self, function, **arguments):
        call = partial(self.database.call, function, **arguments, batch_id=next(self.batch_ids))
        result = call()
        self.keyed_calls.append(call)
        return result

    def backdate_rows(self):
        self.database.connection.execute(BACKDATE_ROWS, {"now": self.now})

    # Invariants

    @invariant()
    def check_rows_equal_model(self):
        rows = Counter()
        for kind, customer_id, *key, units in self.database.connection.execute(SELECT_ROWS):
            rows[kind, customer_id and customer_id.lower(), *key] += units
        expected_rows = self.model.count_rows()
        assert rows == expected_rows, f"unexpected: {rows - expected_rows}, missing: {expected_rows - rows}"

    @invariant()
    def check_no_table_holds_erased_id(self):
        if self.erased_ids:
            selects = (
                f"SELECT '{table}', any_row::text FROM {table} AS any_row" for table in self.database.list_tables()
            )
            for table, text in self.database.execute(" UNION ALL ".join(selects)):
                assert not any(erased_id in text.lower() for erased_id in self.erased_ids), (table, text)


@pytest.mark.parametrize(("example_count", "step_count"), [(12, 25), pytest.param(150, 40, marks=pytest.mark.slow)])
def test_stored_rows_equal_model(database, example_count, step_count):
    source = SourceTables(database)
    database.execute(CREATE_SOURCE)
    run_state_machine_as_test(
        lambda: WriteMachine(source), settings=settings(max_examples=example_count, stateful_step_count=step_count)
    )
