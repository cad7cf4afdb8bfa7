"""Validates rows of ratings and events."""

from collections.abc import Iterable
from functools import cached_property

from recsys.ingest.options import RatingScale
from recsys.ingest.parsing.row_errors import BadFieldError, SkippedRowError, require_fields
from recsys.ingest.report import SkipReason
from recsys.ingest.sheet import Record


class RatingNormalizer:
    """Rejects ratings outside `scale`. Reads `all_records` only to suggest another scale in the error."""

    def __init__(self, scale: RatingScale | None, all_records: Iterable[Record]) -> None:
        self._scale = scale
        self._all_records = all_records
        self.columns = ["item_id", "rating"]

    def normalize(self, record: Record) -> None:
        require_fields(record, "item_id", "rating")
        if (scale := self._scale) and not scale[0] <= float(record["rating"]) <= scale[1]:
            hint = f"If the file uses another scale, give it, as in {self._suggested_flag}"
            raise BadFieldError("rating", f"is outside the scale of {scale[0]:g} to {scale[1]:g}. {hint}")

    @cached_property
    def _suggested_flag(self) -> str:
        ratings = {record["rating"] for record in self._all_records} - {None}
        minimum, maximum = min(1, *ratings), max(ratings)
        maximum = next((bound for bound in (5, 10, 20, 100) if maximum <= bound), maximum)
        return f"--rating-scale{'=' if minimum < 0 else ' '}{float(minimum):g}-{float(maximum):g}"


class EventNormalizer:
    def __init__(self) -> None:
        self.columns = ["item_id", "kind"]

    def normalize(self, record: Record) -> None:
        if record["kind"] == "purchase":
            raise SkippedRowError(SkipReason.PURCHASE_EVENT)
        if record["kind"] == "other":
            raise SkippedRowError(SkipReason.UNUSED_EVENT_KIND)
        require_fields(record, "item_id", "kind")
