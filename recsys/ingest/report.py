"""The result of loading one sheet. Field names and skip reasons are keys in the output of `--format json`."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum


class SkipReason(StrEnum):
    ALREADY_STORED = "already stored"
    CANCELLED = "cancelled or refunded"
    ERASED = "of erased customers"
    GUEST = "of guests"
    INVALID = "bad"
    NO_ITEM = "without an item"
    NON_PURCHASE_EVENT = "other events"
    PURCHASE_EVENT = "purchases, which are loaded as such"
    REPEATED_HEADER = "repeating the header"
    SUPERSEDED = "repeated further down"
    TOTALS = "of totals"
    UNPAID = "never paid"
    UNUSED_EVENT_KIND = "of kinds that aren't used"
    ZERO_QUANTITY = "with a quantity of zero"


@dataclass
class Report:
    """`read` equals `stored` plus the sum of `skipped`."""

    name: str
    layout: str
    kind: str
    columns: dict[str, str]
    unused_columns: list[str]
    encoding: str | None
    read: int = 0
    stored: int = 0
    skipped: Counter[SkipReason] = field(default_factory=Counter)
    removed: int = 0  # Purchases from earlier loads that this load cancelled or replaced.
    statuses: Counter[str] = field(default_factory=Counter)
    unsold_statuses: list[str] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)  # Customer ids that were treated as guests.
    renumbered: int = 0  # Orders that got a suffix because their number was already in use.
    customers: int = 0
    guests: int = 0
    items: int = 0
    returns: int = 0
    first_at: datetime | None = None
    last_at: datetime | None = None
    charges: dict[str, str | None] = field(default_factory=dict)
    near_duplicates: list[list[str]] = field(default_factory=list)
    rejects: str | None = None
