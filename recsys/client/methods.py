"""Declares each method once, for Repository and AsyncRepository. `declare_method` derives the implementation."""
# mypy: disable-error-code="empty-body"

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, Unpack

from recsys.client.batch_rows import DataFrame
from recsys.client.list_options import Id, ListName, ListOptions
from recsys.client.sql_method import Rows, declare_method
from recsys.results import (
    Bundle,
    CampaignRow,
    ExperimentResult,
    ExperimentRevenue,
    Funnel,
    PlacementRevenue,
    Prospect,
    Reason,
    Recommendation,
    Rule,
    SegmentMatch,
    SimilarCustomer,
    build_from_row,
)

EventKind = Literal["view", "cart", "wishlist", "dismiss", "ignore"]
Action = Literal["block", "pin", "boost", "bury", "feature"]
BatchKind = Literal["purchases", "ratings", "events", "items"]


def _read_page(parameters: dict[str, Any], rows: Rows) -> dict[str, list[Recommendation]]:
    names = [entry["name"] or entry["list"] for entry in json.loads(parameters["lists"])]
    return {name: [build_from_row(Recommendation, row) for row in rows if row.name == name] for name in names}


def _read_rules(_parameters: dict[str, Any], rows: Rows) -> list[Rule]:
    return [
        build_from_row(Rule, row, starts_at=_parse_timestamp(row.starts_at), ends_at=_parse_timestamp(row.ends_at))
        for row in rows
    ]


def _parse_timestamp(json_text: str | None) -> datetime | None:
    return None if json_text is None or "infinity" in json_text else datetime.fromisoformat(json.loads(json_text))


class RepositoryMethods:
    @declare_method()
    def recommend(
        self, customer_id: Id | None, *, method: str = "item_to_item", **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """Returns the personal list of `customer_id`, ranked by `method`. An unknown id or None gets the fallback."""

    @declare_method()
    def similar_to(
        self, item_id: Id, *, customer_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """Returns what the buyers of `item_id` also bought, except what `customer_id` owns or dismissed."""

    @declare_method()
    def bought_together(
        self, item_id: Id, *, customer_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """Returns what is bought in the same order as `item_id`, except what `customer_id` owns or dismissed."""

    @declare_method()
    def bought_next(
        self, item_id: Id, *, customer_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """Returns what the buyers of `item_id` buy on a later day, except what `customer_id` owns or dismissed."""

    @declare_method()
    def alternatives(
        self, item_id: Id, *, customer_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """Returns substitutes for `item_id`, except what `customer_id` owns or dismissed."""

    @declare_method()
    def for_cart(
        self, item_ids: Iterable[Id], customer_id: Id | None = None, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """Returns complements for the cart `item_ids`. `customer_id` personalizes them and excludes owned items."""

    @declare_method()
    def best_sellers(self, *, customer_id: Id | None = None, **options: Unpack[ListOptions]) -> list[Recommendation]:
        """Returns the current best sellers, except what `customer_id` owns or dismissed."""

    @declare_method()
    def trending(self, *, customer_id: Id | None = None, **options: Unpack[ListOptions]) -> list[Recommendation]:
        """Returns the items whose sales are rising significantly, except what `customer_id` owns or dismissed."""

    @declare_method()
    def buy_again(self, customer_id: Id, **options: Unpack[ListOptions]) -> list[Recommendation]:
        """Returns the repeat purchases of `customer_id`, the most due first."""

    @declare_method()
    def campaign(
        self, customer_ids: Iterable[Id], *, list: ListName | None = None, **options: Unpack[ListOptions]
    ) -> list[CampaignRow]:
        """Returns `list` (default "recommend") for each of `customer_ids`. Item lists use their latest order."""

    @declare_method(reader=_read_page)
    def page(
        self,
        lists: Iterable[ListName | Mapping[str, Any]],
        customer_id: Id | None = None,
        item_ids: Iterable[Id] | None = None,
        **options: Unpack[ListOptions],
    ) -> dict[str, list[Recommendation]]:
        """Returns `lists` by name, with no product twice, for `customer_id` and the page's item or cart `item_ids`.

        An entry of `lists` is a list name, or a mapping with "list", an optional "name" and its own options.
        """

    @declare_method()
    def audience(self, item_id: Id, n: int = 10) -> list[Prospect]:
        """Returns the `n` customers most likely to buy `item_id`, among those who do not own it."""

    @declare_method()
    def bundles(self, n: int = 10) -> list[Bundle]:
        """Returns the `n` item pairs that share orders most significantly, with support, confidence and lift."""

    @declare_method()
    def why(self, customer_id: Id, item_id: Id) -> list[Reason]:
        """Returns each past item's contribution to the score of `item_id` for `customer_id`."""

    @declare_method("get_group_ids", reader=lambda _, rows: {row.item_id: row.group_id for row in rows})
    def group_ids(self, item_ids: Iterable[Id]) -> dict[str, str]:
        """Maps each of `item_ids` that is a variant to its group id, for pages that show parent products."""

    @declare_method()
    def similar_customers(self, customer_id: Id, n: int = 10) -> list[SimilarCustomer]:
        """Returns the `n` customers whose purchases and ratings are most similar to those of `customer_id`."""

    @declare_method()
    def customer_segments(self, customer_id: Id, n: int = 3) -> list[SegmentMatch]:
        """Returns the `n` segments most similar to `customer_id`."""

    @declare_method()
    def record_purchase(
        self,
        customer_id: Id | None,
        item_id: Id,
        *,
        order_id: Id | None = None,
        quantity: float | Decimal = 1,
        purchased_at: datetime | None = None,
        source: str | None = None,
        amount: float | Decimal | None = None,
        currency: str | None = None,
        batch_id: Id | None = None,
    ) -> None:
        """Stores `quantity` units of `item_id` as a line of `order_id` in `source`, at `purchased_at` (default now).

        `customer_id` is None for a guest. `amount` is the line's revenue, in `currency`. A negative `quantity` is a
        return. A call that repeats a `batch_id` stores nothing.
        """

    @declare_method()
    def cancel_order(self, order_id: Id, *, source: str | None = None, customer_id: Id | None = None) -> bool:
        """Deletes the lines of `order_id` in `source`, and returns whether there were any. Fails for a synced order.

        `customer_id` is needed only if several customers have an order with this id.
        """

    @declare_method()
    def record_return(
        self,
        order_id: Id,
        item_id: Id,
        quantity: float | Decimal | None = None,
        *,
        source: str | None = None,
        returned_at: datetime | None = None,
        batch_id: Id | None = None,
        customer_id: Id | None = None,
    ) -> Decimal:
        """Stores a return of `item_id` from `order_id` in `source`, at `returned_at`. Returns the number of units.

        `quantity` defaults to, and is capped at, the units not yet returned. A call that repeats a `batch_id`
        stores nothing. `customer_id` is needed only if several customers have an order with this id.
        """

    @declare_method()
    def rate(
        self,
        customer_id: Id,
        item_id: Id,
        rating: float,
        *,
        rated_at: datetime | None = None,
        batch_id: Id | None = None,
    ) -> None:
        """Stores a `rating` of `item_id` by `customer_id`. The one with the latest `rated_at` (default now) counts.

        A call that repeats a `batch_id` stores nothing.
        """

    @declare_method()
    def record_event(
        self,
        customer_id: Id,
        item_id: Id,
        kind: EventKind,
        *,
        occurred_at: datetime | None = None,
        batch_id: Id | None = None,
    ) -> None:
        """Stores an event of `customer_id` on `item_id`, at `occurred_at` (default now).

        The `kind` "dismiss" hides the item, and "ignore" marks it as a gift. A repeated `batch_id` stores nothing.
        """

    @declare_method()
    def undo_event(self, customer_id: Id, item_id: Id, kind: EventKind) -> bool:
        """Deletes the events of `kind` that `customer_id` has on `item_id`. Returns whether there were any."""

    @declare_method()
    def undo_rating(self, customer_id: Id, item_id: Id, rated_at: datetime) -> bool:
        """Deletes the rating of `item_id` by `customer_id` at `rated_at`. Returns whether there was one."""

    @declare_method()
    def remove_rating(self, customer_id: Id, item_id: Id) -> bool:
        """Deletes all ratings of `item_id` by `customer_id`. Returns whether there were any."""

    @declare_method()
    def write_batch(self, kind: BatchKind, batch_id: Id, rows: Iterable[Mapping[str, object]] | DataFrame) -> bool:
        """Stores `rows`, keyed by column, in the table `kind` atomically. Returns False for a repeated `batch_id`.

        `rows` may be a pandas or Polars DataFrame. NaN, NaT and pd.NA are NULL.
        """

    @declare_method()
    def merge_customers(self, from_id: Id, into_id: Id) -> None:
        """Moves the purchases, ratings and events of `from_id` to `into_id`, as when a visitor signs in."""

    @declare_method()
    def forget_customer(self, customer_id: Id) -> None:
        """Erases `customer_id`. Loading an old export does not restore the erased rows."""

    @declare_method("list_rules", reader=_read_rules)
    def rules(self) -> list[Rule]:
        """Returns all rules, active or not."""

    @declare_method("insert_rule")
    def add_rule(
        self,
        action: Action,
        item_id: Id | None = None,
        *,
        category: str | None = None,
        for_item_id: Id | None = None,
        strength: float = 2,
        starts_at: datetime | None = None,
        ends_at: datetime | None = None,
        note: str | None = None,
    ) -> int:
        """Applies `action` to `item_id` or `category`, from `starts_at` to `ends_at`. Returns the rule's id.

        `for_item_id` ties the rule to another item. `strength` is the factor of a boost or bury. `note` is free text.
        """

    @declare_method()
    def end_rule(self, rule_id: int, ends_at: datetime | None) -> bool:
        """Sets `ends_at` of the rule `rule_id`. None means no end. Returns whether the rule exists."""

    @declare_method("delete_rule", reader=lambda _, rows: bool(rows))
    def remove_rule(self, rule_id: int) -> bool:
        """Deletes the rule `rule_id`. Returns whether it existed."""

    @declare_method()
    def record_impression(
        self,
        customer_id: Id | None,
        placement: str,
        item_ids: Iterable[Id],
        *,
        shown_at: datetime | None = None,
        batch_id: Id | None = None,
    ) -> int:
        """Logs that `customer_id` saw `item_ids` (even none) in `placement` at `shown_at`. Returns an impression id.

        A call that repeats a `batch_id` stores nothing, and returns the same id.
        """

    @declare_method()
    def record_click(self, impression_id: int, item_id: Id, *, clicked_at: datetime | None = None) -> bool:
        """Logs a click on `item_id` at `clicked_at`. Returns False for a duplicate or an unknown `impression_id`."""

    @declare_method()
    def record_impressions(
        self, rows: Iterable[Mapping[str, object]] | DataFrame, *, batch_id: Id | None = None
    ) -> list[int]:
        """Logs `rows`, keyed by the parameter names of `record_impression`. Returns their ids, in order.

        A call that repeats a `batch_id` stores nothing, and returns the same ids.
        """

    @declare_method()
    def record_clicks(self, rows: Iterable[Mapping[str, object]] | DataFrame) -> int:
        """Logs `rows`, keyed by the parameter names of `record_click`. Returns the number of new clicks."""

    @declare_method()
    def start_experiment(
        self,
        name: str,
        placement: str,
        *,
        holdout: float = 0.1,
        control: str = "popular",
        treatment: str = "item_to_item",
        started_at: datetime | None = None,
    ) -> None:
        """Starts the experiment `name` in `placement`, at `started_at` (default now).

        The fraction `holdout` of customers gets `control` and the rest `treatment`: a method of `recommend`, or "none".
        """

    @declare_method()
    def stop_experiment(self, name: str) -> None:
        """Stops the experiment `name`, and keeps its results."""

    @declare_method()
    def arm(self, name: str, customer_id: Id | None) -> str:
        """Returns the arm of `customer_id` in the experiment `name`: "control" or "treatment"."""

    @declare_method()
    def experiment_results(self, name: str, *, until: datetime | None = None) -> list[ExperimentResult]:
        """Returns the click-through, conversion and revenue of the experiment `name`, from the data before `until`."""

    @declare_method()
    def experiment_revenue(self, name: str, *, until: datetime | None = None) -> list[ExperimentRevenue]:
        """Returns each arm's revenue in the experiment `name` by currency, from the data before `until`."""

    @declare_method()
    def placement_report(self, since: datetime | None = None) -> list[Funnel]:
        """Returns each placement's funnel from `since`, by default 30 days before the newest impression."""

    @declare_method()
    def placement_revenue(self, since: datetime | None = None) -> list[PlacementRevenue]:
        """Returns each placement's attributed sales by currency. `since` is as in `placement_report`."""
