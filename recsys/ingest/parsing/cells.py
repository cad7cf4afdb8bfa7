"""Parsers for single cells. Each returns None for a blank `cell`, and raises BadCellError for an invalid one."""

import re
import unicodedata
from datetime import date, time, timedelta

from recsys.ingest.layouts import load_plain_config, normalize_heading
from recsys.ingest.sheet import MAX_CELL_CHARACTERS, Cell

MAX_ID_BYTES = 500
_NULL_VALUES = frozenset(["", "NULL", "null", "\\N", "NaN", "nan", "NaT", "<NA>", "N/A", "n/a", "None", "NONE"])
_SPREADSHEET_ESCAPE = re.compile(r"""="(.*)"|'([\d=+@-].*)""")
_INTEGER_AS_FLOAT = re.compile(r"(0|[1-9]\d*)[.,]00?")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d\d")
_SPREADSHEET_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|CALC!|N/A|##+)")
_NUL_OR_SURROGATE = re.compile("[\x00\ud800-\udfff]")
_TRUE_WORDS = "true t yes y 1 instock available active ja oui si wahr vrai"
_FALSE_WORDS = "false f no n 0 outofstock soldout unavailable inactive discontinued nein non falsch faux"
BOOLEANS = dict.fromkeys(_TRUE_WORDS.split(), True) | dict.fromkeys(_FALSE_WORDS.split(), False)
EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,60}")
_GUEST_PLACEHOLDER = re.compile(load_plain_config()["nobody"], re.IGNORECASE | re.VERBOSE)
EVENT_KINDS = {
    normalize_heading(word): kind for kind, words in load_plain_config()["events"].items() for word in words.split(",")
}


class BadCellError(Exception):
    """The message completes the sentence: "VALUE" in column "NAME" ..."""


def parse_text(cell: Cell) -> str | None:
    """Returns `cell` as stripped, NFC-normalized text. Null markers such as NULL and N/A count as blank."""
    if cell is None:
        return None
    if isinstance(cell, tuple | frozenset | bytes):
        raise BadCellError("is a list, an object or bytes, not one value")
    value = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    if len(value) > MAX_CELL_CHARACTERS:
        raise BadCellError(f"is over the limit of {MAX_CELL_CHARACTERS:,} characters")
    if not value.isascii():
        # macOS writes decomposed accents, and text copied from web pages has no-break spaces.
        value = unicodedata.normalize("NFC", value).replace("\xa0", " ")
    if not value.isprintable() and _NUL_OR_SURROGATE.search(value):
        raise BadCellError("holds bytes that aren't text. Give the file's --encoding")
    if value[:1] == "#" and _SPREADSHEET_ERROR.fullmatch(value):
        raise BadCellError("is a spreadsheet's error, not a value")
    return None if value in _NULL_VALUES else value


def parse_identifier(cell: Cell) -> str | None:
    """Returns `cell` as an id. Reverts lossless spreadsheet changes (`17850.0`, `="007"`), and rejects lossy ones."""
    if type(cell) is str and cell.isdigit() and cell.isascii() and len(cell) <= MAX_ID_BYTES:
        return cell  # Fast path: most ids are plain digits.
    if isinstance(cell, date | time | timedelta):
        raise BadCellError("is an id that a spreadsheet has turned into a date. Export it again, as text")
    value = parse_text(cell)
    if value is None:
        return None
    if len(value.encode()) > MAX_ID_BYTES:
        raise BadCellError(f"is over the limit of {MAX_ID_BYTES} bytes for an id")
    is_rounded = isinstance(cell, float) and abs(cell) >= 1e15  # Spreadsheets keep 15 significant digits.
    if value.isalnum() and not is_rounded:
        return value
    if is_rounded or _SCIENTIFIC.fullmatch(value):
        raise BadCellError(
            "is an id that a spreadsheet has rounded to scientific notation, losing digits. "
            "Load the original export, or import the column as text"
        )
    if match := _INTEGER_AS_FLOAT.fullmatch(value) or _SPREADSHEET_ESCAPE.fullmatch(value):
        return match[match.lastindex or 0] or None
    return value


def parse_purchased_item_id(cell: Cell) -> str | None:
    """Returns "" for an explicit NONE, which skips the line. A blank stays None, an error: the file may be corrupt."""
    if isinstance(cell, str) and cell.startswith(("['", '["')):
        raise BadCellError("is a list, where a row needs one item")
    return "" if cell in ("NONE", "None") else parse_identifier(cell)


def parse_cancellation(cell: Cell) -> bool | None:
    """Returns whether `cell` marks a line as cancelled or void. Accepts a boolean, a keyword, a date or an amount."""
    word = normalize_heading(parse_text(cell))
    if word in BOOLEANS or word.startswith("not") or re.fullmatch("0{1,5}", word):
        return BOOLEANS.get(word, False)
    if not word.strip("0"):  # A dash, or MySQL's zero date.
        return None
    if re.search(r"\d|^(x|void|cancel|refund|return|storn|annul)", word):
        return True
    raise BadCellError("is not yes, no or a date")


def parse_boolean(cell: Cell) -> bool | None:
    value = parse_text(cell)
    if value is not None and normalize_heading(value) not in BOOLEANS:
        raise BadCellError("is not true or false, yes or no, or 1 or 0")
    return None if value is None else BOOLEANS[normalize_heading(value)]


def parse_list(cell: Cell, separator: str | None = None) -> list[str] | None:
    """Splits `cell` into distinct values at `separator`, by default the first of "|", ";" and "," that it contains."""
    parts = cell
    if not isinstance(parts, tuple):
        value = parse_text(cell) or ""
        if value[:1] + value[-1:] in ("{}", "[]"):  # A PostgreSQL, JSON or Python array literal.
            parts = tuple(part.strip("\"'") for part in re.findall(r""""[^"]*"|'[^']*'|[^,\s][^,]*""", value[1:-1]))
        else:
            parts = split_unescaped(value, separator or next((symbol for symbol in "|;" if symbol in value), ","))
    return list(dict.fromkeys(name for name in map(parse_text, parts) if name and name != "(no genres listed)")) or None


def split_unescaped(text: str, separator: str) -> tuple[str, ...]:
    """Splits `text` at each `separator` that no backslash escapes, and unescapes the others."""
    parts = re.split(r"(?<!\\)" + re.escape(separator), text)
    return tuple(part.replace("\\" + separator, separator) for part in parts)


def parse_phone(cell: Cell) -> str | None:
    """Returns the digits of `cell`, or None if a spreadsheet has rounded them to scientific notation."""
    value = parse_text(cell) or ""
    return None if _SCIENTIFIC.fullmatch(value) else re.sub(r"\.0$|\D", "", value)[:30] or None


def parse_email(cell: Cell) -> str | None:
    value = parse_text(cell)
    return value if value and EMAIL.fullmatch(value) and not is_guest_placeholder(value) else None


def is_guest_placeholder(customer_id: str) -> bool:
    """Whether `customer_id` is a value such as "Walk-in", which would merge all guests into one customer."""
    return bool(_GUEST_PLACEHOLDER.fullmatch(customer_id))


def parse_event_kind(cell: Cell) -> str | None:
    value = parse_text(cell)
    if value is not None and normalize_heading(value) not in EVENT_KINDS:
        raise BadCellError(f"is not one of {', '.join(load_plain_config()['events'])}")
    return None if value is None else EVENT_KINDS[normalize_heading(value)]
