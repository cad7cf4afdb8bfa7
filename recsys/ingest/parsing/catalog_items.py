"""Converts a catalogue row to the columns of `recsys.items`."""

from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.parsing.cells import MAX_ID_BYTES
from recsys.ingest.parsing.layout_rules import RuleMatcher
from recsys.ingest.parsing.row_errors import BadFieldError, SkippedRowError, require_fields
from recsys.ingest.parsing.variants import ProductIndex, set_variant_title
from recsys.ingest.report import SkipReason
from recsys.ingest.sheet import Record


class ItemNormalizer:
    def __init__(self, mapping: Mapping, all_records: Iterable[Record]) -> None:
        inherited_fields = mapping.layout.inherit
        self._rules = RuleMatcher(mapping)
        self._products = ProductIndex(all_records if inherited_fields else [], inherited_fields, self._rules)
        self._now = datetime.now(UTC)
        self.columns = [
            *("item_id", "title", "category", "other_categories", "tags", "creator", "group_id", "price"),
            *("available", "url", "image_url"),
        ]

    def normalize(self, item: Record) -> None:
        """Derives the id, group, availability, categories and current price of `item`, in place."""
        self._products.fill_inherited_fields(item)
        outcomes = self._rules.match_outcomes(item)
        if "no_item" in outcomes:
            raise SkippedRowError(SkipReason.NO_ITEM)
        set_variant_title(item, is_product="product" in outcomes)
        require_fields(item, "item_id")
        if len(item["item_id"].encode()) > MAX_ID_BYTES:
            raise BadFieldError("title", f"replaces the missing SKU, and is over the limit of {MAX_ID_BYTES} bytes")
        if item.get("available") is None and self._rules.can_evaluate(item, "unavailable"):
            item["available"] = "unavailable" not in outcomes and self._products.is_group_available(item)
        if "parent_id" in item and not item.get("group_id"):
            item["group_id"] = item["parent_id"] or item["item_id"]
        if item.get("categories"):
            paths = dict.fromkeys(filter(None, [item.get("category"), *item["categories"]]))
            item["category"], *item["other_categories"] = paths
        if item.get("sale_price") is not None and self._is_sale_active(item):
            item["price"] = item["sale_price"]
        if item.get("surcharge") and item.get("price") is not None:
            item["price"] += item["surcharge"]

    def _is_sale_active(self, item: Record) -> bool:
        starts_at, ends_at = (
            datetime.fromisoformat(item[field]) if item.get(field) else self._now
            for field in ("sale_starts_at", "sale_ends_at")
        )
        # An end date without a time includes that whole day.
        return starts_at <= self._now <= ends_at + timedelta(days=ends_at.time() == time.min)
