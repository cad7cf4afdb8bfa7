"""Completes a catalogue's variants with the fields of their parent product."""

import re
from collections.abc import Iterable

from recsys.ingest.parsing.layout_rules import RuleMatcher
from recsys.ingest.sheet import Record

_OPTION_FIELDS = [f"option{number}" for number in range(1, 7)]


class ProductIndex:
    """Indexes all `records` by variant group in advance, because a sorted file can list a variant before its parent."""

    def __init__(self, records: Iterable[Record], inherited_fields: list[str], rules: RuleMatcher) -> None:
        self._inherited_values: dict[str, Record] = {}
        self._groups_by_row: dict[str, str] = {}
        self._groups_by_item: dict[str, str] = {}
        self._is_parent_available: dict[str, bool] = {}
        is_any_variant_available: dict[str, bool] = {}
        for record in records:
            if variant_ids := record.get("variant_ids"):
                record["group_id"] = record["item_id"]
                members = [record["item_id"], *re.findall(r"(?:^|\|)sku=([^,|]+)", variant_ids)]
                self._groups_by_item |= dict.fromkeys(members, record["item_id"])
            if group := record.get("group_id"):
                values = self._inherited_values.setdefault(group, {})
                for field in inherited_fields:
                    if values.get(field) is None:
                        values[field] = record.get(field)
                if row_id := record.get("row_id"):
                    self._groups_by_row[f"id:{row_id}"] = group
                outcomes = rules.match_outcomes(record)
                is_parent = "product" in outcomes or variant_ids or (row_id and group == record["item_id"])
                availability = self._is_parent_available if is_parent else is_any_variant_available
                availability[group] = availability.get(group, False) or "unavailable" not in outcomes
        groups = {key: self._groups_by_row.get(key, key) for key in is_any_variant_available}
        self._sold_out_groups = set(groups.values()) - {groups[key] for key in groups if is_any_variant_available[key]}

    def is_group_available(self, record: Record) -> bool:
        """False if the parent product of `record` is unavailable, or if all of its variants are."""
        group = record.get("group_id") or ""
        return self._is_parent_available.get(group, True) and group not in self._sold_out_groups

    def fill_inherited_fields(self, record: Record) -> None:
        """Sets the `group_id` of `record`, and fills its blank fields from its group."""
        if key := record.get("group_id") or self._groups_by_item.get(record["item_id"]):
            # WooCommerce refers to a parent by SKU, or by row id as in "id:13".
            group = record["group_id"] = self._groups_by_row.get(key, key.removeprefix("id:"))
            for field, value in self._inherited_values.get(group, self._inherited_values.get(key, {})).items():
                if record.get(field) is None:
                    record[field] = value


def set_variant_title(record: Record, is_product: bool) -> None:
    """Titles `record` as order exports do ("Shirt - Red / M"). The title is also the id if there is no SKU."""
    if ("option1" in record or is_product) and record.get("title"):
        options = "" if is_product else " / ".join(filter(None, map(record.get, _OPTION_FIELDS)))
        record["title"] += f" - {options}" if options else ""
        record["item_id"] = record.get("item_id") or record["title"]
