"""Heuristics for columns that match no heading synonym. They only suggest a --columns flag, and never map a column."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from recsys.ingest.detection.header import Columns, Header
from recsys.ingest.errors import MappingError, format_cells, format_choices
from recsys.ingest.layouts import load_plain_config, normalize_heading, normalize_words
from recsys.ingest.options import Kind, LoadOptions
from recsys.ingest.parsing.cells import BOOLEANS, EMAIL, is_guest_placeholder
from recsys.ingest.parsing.statuses import get_default_outcome

_SMALL_NUMBER = re.compile(r"-?\d{1,3}([.,][05]0?)?")
_OTHER_NUMBER_HEADING = re.compile(
    r"\b(id|no|nr|line|row|index|pos|position|seq|sequence|day|dow|week|month|quarter|hour|store|shop|till|register"
    r"|price|cost|tax|discount|fee|shipping|weight|size|age|year|code|type|channel|group|level|aisle|department)\b"
)
_DATE = re.compile(r"(19|20)\d\d[-/]\d\d?[-/]\d\d?\b|\d\d?[-/.]\d\d?[-/.](19|20)\d\d\b")
_OTHER_DATE_HEADING = re.compile(r"birth|dob|sign|regist|join|since|releas|launch|expir|modif|updat|due|ship|deliver")
_STOCK_STATUS = re.compile(r"(in|out.?of|low).?stock|sold.?out", re.IGNORECASE)
_FIELD_DESCRIPTIONS = {
    "customer_id": "the customer",
    "quantity": "the quantity",
    "rating": "a rating",
    "status": "the order's status",
    "payment_status": "the order's status",
    "voided": "a flag for voided or refunded lines",
    "stock": "the stock",
    "purchased_at": "the time of the sale",
}


def find_candidate_column(header: Header, field: str, indexes: Sequence[int]) -> int | None:
    """Returns the column among `indexes` whose heading or values suggest `field`, preferring ids to people's names."""
    heading_fields = {index: _match_heading_patterns(header.names[index]) for index in indexes}
    by_heading = [index for index in indexes if field in heading_fields[index]]
    by_values = [index for index in indexes if field in _VALUE_TESTS and _VALUE_TESTS[field](header, index)]
    if field == "rating":
        by_values = [index for index in by_values if not heading_fields[index]]
    return min(by_heading + by_values, key=lambda index: has_person_names(header, index), default=None)


def _match_heading_patterns(heading: str) -> list[str]:
    words = normalize_words(heading)
    patterns = load_plain_config()["signs"]
    return [field for field, pattern in patterns.items() if re.fullmatch(pattern, words, re.VERBOSE)]


def has_person_names(header: Header, index: int) -> bool:
    """Whether at least half of the sampled values in the column at `index` look like people's names."""
    values = [value for value in header.samples[index] if not is_guest_placeholder(value)]
    return _match_most(
        values, lambda value: " " in value and value[0].isalpha() and not re.search(r"[\d@]", value), 0.5
    )


def reject_unmapped_candidates(header: Header, kind: Kind, columns: Columns, options: LoadOptions) -> None:
    """Raises if an unused column looks like an important field of `kind` that `columns` neither maps nor disables."""
    unused = header.find_unused_columns(columns)
    missing = [field for field in _list_important_fields(kind, columns, options) if field not in columns]
    candidates = {field: find_candidate_column(header, field, unused) for field in missing}
    index = next((index for index in candidates.values() if index is not None), None)
    if index is None:
        return
    fields = [field for field in candidates if candidates[field] == index]
    choices = {f"it is {_FIELD_DESCRIPTIONS[field]}": _format_flags(header, field, index) for field in fields}
    choices["not"] = " ".join(f"--columns {field}=" for field in fields)
    examples = format_cells(list(dict.fromkeys(header.samples[index]))[:3])
    problem = (
        f'{header.sheet.name}: the column "{header.names[index]}" ({examples or "blank so far"}) looks like '
        f"{' or '.join(dict.fromkeys(_FIELD_DESCRIPTIONS[field] for field in fields))}, and would be left out."
    )
    raise MappingError(format_choices(problem, choices))


def _list_important_fields(kind: Kind, columns: Columns, options: LoadOptions) -> list[str]:
    if kind is Kind.ITEMS:
        return [] if "available" in columns else ["stock"]
    if kind is not Kind.PURCHASES:
        return []
    could_be_ratings = options.kind is None and not columns.get("quantity") and "rating" not in options.columns
    return [
        *([] if columns.get("email") else ["customer_id"]),
        *(["rating"] if could_be_ratings and columns.get("customer_id") else []),
        "quantity",
        *([] if "payment_status" in columns else ["payment_status" if columns.get("status") else "status"]),
        "voided",
        "purchased_at",
    ]


def _format_flags(header: Header, field: str, index: int) -> str:
    values = header.samples[index]
    if field == "stock" and not _match_most(values, lambda value: re.search(r"\d", value)):
        field = "available" if all(normalize_heading(value) in BOOLEANS for value in values) else "status"
    return ("--kind ratings " if field == "rating" else "") + header.format_override(field, index)


def _match_most(values: list[str], predicate: Callable[[str], object], min_share: float = 0.8) -> bool:
    return bool(values) and sum(bool(predicate(value)) for value in values) >= min_share * len(values)


def _count_small_numbers(header: Header, index: int) -> Counter[float]:
    """Returns the sample's histogram, or an empty one if the column can be neither a quantity nor a rating."""
    values, heading = header.samples[index], normalize_words(header.names[index])
    if _OTHER_NUMBER_HEADING.search(heading) or not all(map(_SMALL_NUMBER.fullmatch, values)):
        return Counter()
    numbers = [float(value.replace(",", ".")) for value in values]
    is_row_number = len(numbers) > 2 and numbers == [numbers[0] + offset for offset in range(len(numbers))]
    return Counter() if is_row_number or set(numbers) <= {0, 1} else Counter(numbers)


def _has_ratings(header: Header, index: int) -> bool:
    counts = _count_small_numbers(header, index)
    return len(counts) > 1 and min(counts) >= 0 and 2 < max(counts) <= 10


def _has_quantities(header: Header, index: int) -> bool:
    counts = _count_small_numbers(header, index)
    return bool(counts) and counts[1] >= 0.3 * counts.total() and counts[0] <= 0.1 * counts.total()


def _has_statuses(header: Header, index: int) -> bool:
    return _match_most(header.samples[index], get_default_outcome, min_share=0.6)


def _has_unsold_statuses(header: Header, index: int) -> bool:
    """A second status column matters only if it can reverse a sale."""
    outcomes = map(get_default_outcome, header.samples[index])
    return _has_statuses(header, index) and not {"cancelled", "unpaid"}.isdisjoint(outcomes)


def _has_sale_times(header: Header, index: int) -> bool:
    is_other_date = _OTHER_DATE_HEADING.search(normalize_words(header.names[index]))
    return not is_other_date and _match_most(header.samples[index], _DATE.match)


_VALUE_TESTS: dict[str, Callable[[Header, int], bool]] = {
    "customer_id": lambda header, index: _match_most(header.samples[index], EMAIL.fullmatch),
    "rating": _has_ratings,
    "purchased_at": _has_sale_times,
    "quantity": _has_quantities,
    "status": _has_statuses,
    "payment_status": _has_unsold_statuses,
    "stock": lambda header, index: _match_most(header.samples[index], _STOCK_STATUS.fullmatch),
}
