"""Detects the kind and the columns of a file that matches no shop layout, using the heading synonyms in plain.toml."""

import re

from recsys.ingest.detection.column_heuristics import find_candidate_column, has_person_names
from recsys.ingest.detection.header import Columns, Header
from recsys.ingest.errors import MappingError, UnrecognisedSheetError, format_cells, format_choices
from recsys.ingest.layouts import get_heading_synonyms, load_plain_config, normalize_heading, normalize_words
from recsys.ingest.options import Kind
from recsys.ingest.parsing.cells import EVENT_KINDS

_ITEM_WORDS = re.compile(r"item|prod|art[iy]|sku|goods|ware|track|title|товар")
_ID_WORDS = re.compile(r"(id|code|no|nr|number|nummer|key|ref)$")


def infer_kind(header: Header, overrides: Columns) -> Kind:
    """Infers what the rows are from the fields in `header` and `overrides`. Raises if that is ambiguous."""

    def find_field(field: str) -> list[int]:
        synonyms = [name for tier in get_heading_synonyms(field) for name in tier]
        return overrides.get(field, header.find_columns(synonyms))

    def has_candidate(field: str) -> bool:
        return field not in overrides and find_candidate_column(header, field, range(len(header.names))) is not None

    has_customer = find_field("customer_id") or has_candidate("customer_id")
    if has_customer and find_field("rating"):
        if find_field("quantity") or find_field("order_id"):
            choices = {"it holds purchases": "--kind purchases", "it holds ratings": "--kind ratings"}
            raise MappingError(format_choices(f"{header.sheet.name} could hold purchases or ratings.", choices))
        return Kind.RATINGS
    if has_customer and find_field("kind"):
        event_kinds = {EVENT_KINDS.get(normalize_heading(value)) for value in header.samples[find_field("kind")[0]]}
        if not find_field("quantity") or event_kinds & {"view", "cart"}:
            return Kind.EVENTS
    if find_field("customer_id") or find_field("order_id"):
        return Kind.PURCHASES

    item_columns = find_field("item_id") or header.find_columns(["id"])
    item_ids = header.samples[item_columns[0]] if item_columns else []
    date_tiers = get_heading_synonyms("purchased_at")
    could_be_purchases = (
        has_customer
        or has_candidate("order_id")
        or header.find_columns([*date_tiers[0], *date_tiers[1], "date", "timestamp"])
        or (find_field("quantity") and find_field("purchased_at"))
        or len(item_ids) - len(set(item_ids)) > max(1, len(item_ids) // 5)
    )
    has_item_fields = any(map(find_field, load_plain_config()["fields"][Kind.ITEMS][1:])) or has_candidate("stock")
    if item_columns and has_item_fields and not could_be_purchases:
        return Kind.ITEMS
    problem = f"{header.sheet.name} could hold purchases or a catalogue. It has: {format_cells(header.names)}"
    choices = {"each row is something sold": "--kind purchases", "each row is another product": "--kind items"}
    raise UnrecognisedSheetError(format_choices(problem, choices))


def map_by_synonyms(header: Header, kind: Kind, overrides: Columns) -> Columns:
    """Maps each field of `kind` that is not in `overrides` to the unused column with its highest-priority synonym."""
    columns = dict(overrides)
    for field in load_plain_config()["fields"][kind]:
        if field in overrides:
            continue
        tiers = get_heading_synonyms(field)
        if kind is Kind.ITEMS and field == "item_id":
            tiers[1].append("id")  # In other kinds of file, "id" is the row number.
        if kind is Kind.PURCHASES and field == "category":
            tiers.append(["categories"])
        # item_id and title may share a column.
        used = {index for name in columns if (field, name) != ("title", "item_id") for index in columns[name]}
        for tier in tiers:
            if indexes := [index for index in header.find_columns(tier) if index not in used]:
                _reject_ambiguous_match(header, field, indexes, kind)
                columns[field] = indexes[:1]
                break
    if not columns.keys() & {"quantity", "price"} and "amount" not in overrides:
        columns.pop("amount", None)  # "Amount" may mean the quantity, so the value heuristics must see it.
    return columns


def find_likely_column(header: Header, field: str, columns: Columns) -> int | None:
    """Returns a column that `columns` doesn't use, to suggest for the required `field`."""
    unused = header.find_unused_columns(columns)
    if field != "item_id":
        return find_candidate_column(header, field, unused)
    excluded = {find_candidate_column(header, other, unused) for other in ("customer_id", "order_id", "quantity")}
    headings = {index: normalize_words(header.names[index]) for index in unused if index not in excluded}
    scores = {
        index: 2 * bool(_ITEM_WORDS.search(heading)) + bool(_ID_WORDS.search(heading))
        for index, heading in headings.items()
        if not re.search(r"\b(line|row|price|cost)\b|^id$", heading) and not _is_row_number(header.samples[index])
    }
    best_index = max(scores, key=scores.__getitem__, default=None)
    return best_index if best_index is not None and scores[best_index] else None


def _is_row_number(values: list[str]) -> bool:
    return len(values) > 1 and values in (list(map(str, range(start, start + len(values)))) for start in (0, 1))


def _reject_ambiguous_match(header: Header, field: str, indexes: list[int], kind: Kind) -> None:
    names = [header.names[index] for index in indexes]
    flags = [header.format_override(field, index) for index in indexes[:2]]
    if len(indexes) > 1 and (field in ("item_id", "customer_id") or names[0] == names[1]):
        problem = f'{header.sheet.name}: both "{names[0]}" and "{names[1]}" could be {field}.'
        raise MappingError(format_choices(problem, {"it is the first": flags[0], "it is the second": flags[1]}))
    if field == "customer_id" and has_person_names(header, indexes[0]):
        choices = {"these names may be stored as ids": flags[0]}
        if kind is Kind.PURCHASES:
            choices["not"] = "--columns customer_id="
        problem = f'{header.sheet.name}: the column "{names[0]}" holds names, and two people can share one.'
        raise MappingError(format_choices(problem, choices))
