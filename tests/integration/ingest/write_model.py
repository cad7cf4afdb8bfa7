"""A plain Python model of the write path. It knows which order each row came from, which the database must infer."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations

ERASED = "<erased>"


@dataclass(frozen=True)
class Order:
    source: str | None
    number: str
    customer_id: str | None
    placed_at: datetime
    lines: tuple[tuple[str, int], ...]  # (item_id, quantity)


@dataclass(frozen=True)
class Feedback:
    """A rating or an event."""

    kind: str
    customer_id: str
    item_id: str
    happened_at: datetime


@dataclass
class OrderState:
    owner: str | None
    # Units by item_id: as first stored, as stored now, and as returned by record_return and by files.
    bought: Counter = field(default_factory=Counter)
    sold: Counter = field(default_factory=Counter)
    app_returns: Counter = field(default_factory=Counter)
    file_returns: Counter = field(default_factory=Counter)
    is_synced: bool = False
    is_cancelled: bool = False

    def count_negative_units(self, item_id):
        """The reporters describe the same returns, so the largest report counts, less what the source has netted."""
        if self.is_synced and not self.sold[item_id]:
            return 0
        netted_units = self.bought[item_id] - self.sold[item_id]
        return max(self.app_returns[item_id], self.file_returns[item_id], netted_units) - netted_units


class WriteModel:
    def __init__(self):
        self.orders = []
        self.states = {}
        self.feedback = []  # (owner, Feedback)
        self.owner_changes = defaultdict(dict)  # Customer id to {time: merge target or ERASED}.

    def resolve_owner(self, customer_id, happened_at):
        """Applies the first merge or erasure of `customer_id` after `happened_at`, or else a merge that is in force."""
        if customer_id is None:
            return None
        changes = self.owner_changes[customer_id.lower()]
        if later_times := [changed_at for changed_at in changes if changed_at > happened_at]:
            return changes[min(later_times)]
        return changes[max(changes)] if changes and changes[max(changes)] != ERASED else customer_id.lower()

    def resolve_order_owner(self, order):
        return self.resolve_owner(order.customer_id, order.placed_at)

    def is_merged(self, customer_id):
        return any(target != ERASED for target in self.owner_changes[customer_id.lower()].values())

    def has_ambiguous_orders(self):
        """Whether a customer has two orders with one source and number, which are one order by definition."""
        owners = {order: {self.resolve_order_owner(order)} for order in self.orders}
        for order, state in self.states.items():
            owners[order].add(state.owner)
            # A cancellation or return that preceded its order lacks the order's time, so only its owner identifies it.
            if (state.is_cancelled or state.file_returns) and not state.bought and len(owners[order]) > 1:
                return True
        return any(
            (one.source, one.number) == (other.source, other.number) and owners[one] & owners[other] - {None, ERASED}
            for one, other in combinations(self.orders, 2)
        )

    def list_guest_collisions(self, order):
        """Returns the other guests' orders with the source and number of `order`, if that is a guest's."""
        return [
            other
            for other in self.orders
            if (other.source, other.number) == (order.source, order.number)
            and other != order
            and not (other.customer_id or order.customer_id)
        ]

    def list_sold_orders(self):
        return [order for order, state in self.states.items() if state.sold and not state.is_cancelled]

    def receive_order(self, order):
        """Returns the state of `order`, or a detached one if the order predates its customer's erasure."""
        state = OrderState(self.resolve_order_owner(order))
        return state if state.owner == ERASED else self.states.setdefault(order, state)

    def store_sale(self, order):
        state = self.receive_order(order)
        if not state.sold and not state.is_cancelled:
            state.bought, state.sold = Counter(dict(order.lines)), Counter(dict(order.lines))

    def store_feedback(self, feedback):
        row = (self.resolve_owner(feedback.customer_id, feedback.happened_at), feedback)
        if row[0] != ERASED and row not in self.feedback:
            self.feedback.append(row)

    def record_return(self, order, item_id):
        """Returns by how many units the stored total falls."""
        state = self.states[order]
        earlier_units = state.count_negative_units(item_id)
        state.app_returns[item_id] = min(state.app_returns[item_id] + 1, state.bought[item_id])
        return state.count_negative_units(item_id) - earlier_units

    def sync(self, source_orders):
        """`source_orders` maps each order of the connected source to its units by item_id."""
        for order, state in list(self.states.items()):
            is_gone = order not in source_orders or self.resolve_order_owner(order) == ERASED
            if state.is_synced and is_gone and not state.is_cancelled:
                del self.states[order]
        for order, units in source_orders.items():
            state = self.receive_order(order)
            if not state.is_cancelled:
                state.owner, state.is_synced = self.resolve_order_owner(order), True
                state.bought, state.sold = state.bought | units, +units

    def merge(self, from_id, into_id, merged_at):
        from_id, into_id = from_id.lower(), self.resolve_owner(into_id, merged_at)
        for changes in self.owner_changes.values():
            changes.update({changed_at: into_id for changed_at, target in changes.items() if target == from_id})
        self.owner_changes[from_id][merged_at] = into_id
        for state in self.states.values():
            if state.owner == from_id:
                state.owner = into_id
        self.feedback = [(into_id if owner == from_id else owner, feedback) for owner, feedback in self.feedback]

    def erase(self, customer_id, erased_at):
        """Returns the ids that no table may hold any longer."""
        customer_id = customer_id.lower()
        ids = {key for key in self.owner_changes if self.resolve_owner(key, erased_at) == customer_id} | {customer_id}
        for changes in self.owner_changes.values():
            changes.update({changed_at: ERASED for changed_at, target in changes.items() if target == customer_id})
        for erased_id in ids:
            self.owner_changes[erased_id][erased_at] = ERASED
        self.states = {order: state for order, state in self.states.items() if state.owner != customer_id}
        self.feedback = [(owner, feedback) for owner, feedback in self.feedback if owner != customer_id]
        return {erased_id for erased_id in ids if not self.is_merged(erased_id)}

    def count_rows(self):
        """Returns the expected units by (kind, customer_id, source, order number, item_id, time)."""
        rows = Counter((row.kind, owner, None, None, row.item_id, row.happened_at) for owner, row in self.feedback)
        for order, state in self.states.items():
            for item_id, _ in () if state.is_cancelled else order.lines:
                key = (state.owner, order.source, order.number, item_id)
                rows["sale", *key, order.placed_at] += state.sold[item_id]
                rows["return", *key, None] += state.count_negative_units(item_id)
        return +rows
