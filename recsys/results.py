"""The row types that repository methods return."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any


def build_from_row[T](row_class: type[T], row: Any, **overrides: Any) -> T:
    """Builds the dataclass `row_class` from `row` and `overrides`, by name, so SQL may add or reorder columns."""
    names = vars(row_class)["__dataclass_fields__"]
    return row_class(**{name: getattr(row, name) for name in names if name not in overrides}, **overrides)


@dataclass(frozen=True, slots=True)
class Recommendation:
    """One row of a list. `because` holds the ids of the seed items, the largest contribution first."""

    rank: int
    item_id: str
    title: str | None
    score: float
    source: str
    because: list[str]


@dataclass(frozen=True, slots=True)
class Reason:
    """A past item's contribution to a recommendation. The `score` values sum to the recommendation's score."""

    rank: int
    item_id: str
    title: str | None
    score: float
    share: float
    similarity: float
    shared_customers: int


@dataclass(frozen=True, slots=True)
class CampaignRow:
    """One row of one customer's list, with the item fields that an email needs."""

    customer_id: str
    rank: int
    item_id: str
    title: str | None
    score: float
    source: str
    because: list[str]
    because_titles: list[str]
    price: Decimal | None
    url: str | None
    image_url: str | None


@dataclass(frozen=True, slots=True)
class Prospect:
    """A customer who is likely to buy an item."""

    rank: int
    customer_id: str
    score: float
    because: list[str]


@dataclass(frozen=True, slots=True)
class Bundle:
    """Two items that share orders. `confidence` is P(`other_item_id` in an order | `item_id` in it)."""

    item_id: str
    other_item_id: str
    orders: int
    support: float
    confidence: float
    lift: float


@dataclass(frozen=True, slots=True)
class SimilarCustomer:
    """A customer, with the cosine similarity to the requested customer as `score`."""

    rank: int
    customer_id: str
    score: float


@dataclass(frozen=True, slots=True)
class SegmentMatch:
    """A segment, with the cosine similarity to the requested customer as `strength`."""

    rank: int
    segment: str
    strength: float


@dataclass(frozen=True, slots=True)
class Rule:
    """A row of recsys.rules."""

    rule_id: int
    action: str
    item_id: str | None
    category: str | None
    for_item_id: str | None
    strength: float
    starts_at: datetime | None
    ends_at: datetime | None
    note: str | None


@dataclass(frozen=True, slots=True)
class ExperimentResult:
    """One metric of an experiment. `lift` is relative, and its 95% interval stays valid under daily checks.

    The means of revenue are None if it is in several currencies: see ExperimentRevenue.
    """

    metric: str
    control: float | None
    treatment: float | None
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    verdict: str
    outcome: str
    days_needed: int | None
    control_customers: int
    treatment_customers: int
    left_out: int
    control_observed: float | None
    treatment_observed: float | None


@dataclass(frozen=True, slots=True)
class ExperimentRevenue:
    """Each arm's revenue in `currency`: its total, and that total divided by all the customers of the arm."""

    currency: str | None
    control_total: Decimal
    treatment_total: Decimal
    control_observed: float | None
    treatment_observed: float | None


@dataclass(frozen=True, slots=True)
class Funnel:
    """A placement's impressions and clicks. Attributed purchases followed a click, but need not be caused by it."""

    placement: str
    impressions: int
    customers: int
    clicks: int
    click_through: float
    attributed_purchases: int
    attributed_revenue: Decimal | None


@dataclass(frozen=True, slots=True)
class PlacementRevenue:
    """A placement's attributed sales in `currency`. A Funnel has no revenue if there are several currencies."""

    placement: str
    currency: str | None
    attributed_purchases: int
    attributed_revenue: Decimal | None


@dataclass(frozen=True, slots=True)
class Sync:
    """The row counts of a sync for the table `kind`. An updated row counts in both `removed` and `added`."""

    kind: str
    added: int
    removed: int
    was_full: bool
    rejected: int = 0
    """The invalid rows, which `recsys.sync_rejects` lists."""


@dataclass(frozen=True, slots=True)
class Build:
    """A finished rebuild or refresh. `reason` says why a refresh fell back to a rebuild."""

    build_id: int
    kind: str
    engine: str
    reason: str | None
    started_at: datetime
    finished_at: datetime
    changes: int | None
    customers: int
    guests: int
    items: int
    items_with_neighbours: int
    dormant_items: int
    pairs: int
    together_pairs: int
    timings: dict[str, float]
    notices: tuple[str, ...]
