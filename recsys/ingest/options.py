"""The options of a load, and parsers for their command-line syntax."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from enum import StrEnum
from zoneinfo import ZoneInfo

from recsys.errors import RecsysError

type RatingScale = tuple[float, float]


class Kind(StrEnum):
    PURCHASES = "purchases"
    RATINGS = "ratings"
    EVENTS = "events"
    ITEMS = "items"


@dataclass(frozen=True)
class LoadOptions:
    kind: Kind | None = None
    columns: dict[str, str] = field(default_factory=dict)  # Field to column name or number; "" disables the field.
    rating_scale: RatingScale | None = None
    timezone: tzinfo = UTC
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    source: str | None = None
    currency: str | None = None  # The ISO 4217 code for lines that name no currency.
    skip_bad_rows: bool = False
    baskets: bool = False
    sold: Sequence[str] = ()
    not_sold: Sequence[str] = ()
    guests: Sequence[str] = ()  # Customer ids to treat as guest placeholders.
    customers: Sequence[str] = ()  # Customer ids to exempt from placeholder and shared-account detection.

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise RecsysError(f'--decimal must be "." or ",", not "{self.decimal}".')
        if self.currency is not None and not re.fullmatch("[A-Z]{3}", self.currency):
            raise RecsysError(f'--currency must be a three-letter code, such as EUR, not "{self.currency}".')
        if self.date_format not in (None, "dmy", "mdy", "unix") and "%" not in str(self.date_format):
            raise RecsysError(
                f'--date-format must be dmy, mdy, unix or a pattern such as "%d/%m/%Y", not "{self.date_format}".'
            )
        for value in set(self.sold) & set(self.not_sold):
            raise RecsysError(f'"{value}" is given with both --sold and --not-sold.')
        for value in set(self.guests) & set(self.customers):
            raise RecsysError(f'"{value}" is given with both --guest and --customer.')
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise RecsysError(f'--encoding "{self.encoding}" is unknown. Try utf-8, cp1252 or utf-16.') from None


def parse_columns(text: str) -> dict[str, str]:
    """Parses --columns `text`, by name (`item_id=SKU,customer_id=2`) or by position (`customer_id,item_id,,rating`)."""
    if "=" not in text:
        names = [name.strip() for name in text.split(",")]
        return {name: str(number) for number, name in enumerate(names, 1) if name not in ("", "-", "_")}
    # Splits only before `field=`, because a column name may contain a comma.
    pairs = (pair.partition("=") for pair in re.split(r",(?=\s*\w+\s*=)", text))
    return {name.strip(): column.strip() for name, _, column in pairs}


def parse_rating_scale(text: str) -> RatingScale:
    """Parses --rating-scale `text`, such as `0-10` or `-1..1`."""
    bounds = re.fullmatch(r"(-?\d+(?:\.\d+)?)\s*(?:-|\.\.)\s*(-?\d+(?:\.\d+)?)", text.strip())
    if not bounds or float(bounds[1]) >= float(bounds[2]):
        raise RecsysError(f'--rating-scale must be the lowest and the highest rating, such as 0-10, not "{text}".')
    return float(bounds[1]), float(bounds[2])


def parse_timezone(name: str) -> tzinfo:
    """Returns the IANA time zone called `name`."""
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise RecsysError(f'--timezone must be a name such as Europe/London or UTC, not "{name}".') from None
