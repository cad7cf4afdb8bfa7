"""Parses numbers with currency symbols, digit grouping and either decimal mark. Never guesses what `1,234` means."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property

from recsys.ingest.parsing.cells import BadCellError, parse_text
from recsys.ingest.parsing.currencies import CURRENCY_PATTERN
from recsys.ingest.sheet import Cell

_CURRENCY = f"(?:{CURRENCY_PATTERN})?"
_NUMBER = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+−]?) ?{_CURRENCY} ?(?P<inner_sign>[-−]?)(?P<digits>[\d.,][\d.,'’ ]*?)"  # noqa: RUF001
    rf"(?P<exponent>[eE][-+]?\d\d?)? ?{_CURRENCY}(?P<end_sign>-?)(?(open)\))"
)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DIGITS_BY_DECIMAL_MARK = {
    ".": re.compile(r"(\d*|\d{1,3}([,'’ ]\d{2,3})*[,'’ ]\d{3})(\.\d*)?"),  # noqa: RUF001
    ",": re.compile(r"(\d*|\d{1,3}([.'’ ]\d{3})+)(,\d*)?"),  # noqa: RUF001
}
_MAX_MAGNITUDE = 10**15


class NumberParser:
    """Without a `decimal` mark, infers one from `iter_cells` (all numeric cells) or from the file's `delimiter`."""

    def __init__(self, decimal: str | None, delimiter: str | None, iter_cells: Callable[[], Iterable[Cell]]) -> None:
        self._allowed_marks = decimal or ".,"
        self._delimiter = delimiter
        self._iter_cells = iter_cells

    def parse(self, cell: Cell) -> Decimal | None:
        value = parse_text(cell)
        if value is None:
            return None
        number = Decimal(value) if type(cell) in (int, float, Decimal) else self._parse_string(value)
        if not number.is_finite() or abs(number) >= _MAX_MAGNITUDE or number.adjusted() < -100:
            raise BadCellError("is too large or too small a number")
        return number

    def _parse_string(self, value: str) -> Decimal:
        parts = _match_number(value)
        if not parts or not (marks := self._list_valid_marks(parts["digits"])):
            raise BadCellError("is not a number")
        digits = parts["digits"]
        mark = self._resolve_ambiguous_mark(digits) if len(marks) > 1 and _AMBIGUOUS.fullmatch(digits) else marks[0]
        number = Decimal(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + (parts["exponent"] or ""))
        is_negative = parts["open"] or parts["sign"] not in "+" or parts["inner_sign"] or parts["end_sign"]
        return -number if is_negative else number

    def _list_valid_marks(self, digits: str) -> list[str]:
        return [mark for mark in self._allowed_marks if _DIGITS_BY_DECIMAL_MARK[mark].fullmatch(digits)]

    def _resolve_ambiguous_mark(self, digits: str) -> str:
        if self._inferred_mark:
            return self._inferred_mark
        # In decimal-comma locales, spreadsheets use a semicolon or a tab as the delimiter.
        if "." in digits and self._delimiter not in (";", "\t"):
            return "."
        raise BadCellError('could have a decimal mark or a thousands mark. Say which with --decimal "." or ","')

    @cached_property
    def _inferred_mark(self) -> str | None:
        """The decimal mark of the first number in the file that is valid with only one mark."""
        for cell in self._iter_cells():
            if isinstance(cell, str) and (parts := _match_number(cell.strip())):
                marks = self._list_valid_marks(parts["digits"])
                if len(marks) == 1:
                    return marks[0]
        return None


def _match_number(value: str) -> re.Match[str] | None:
    parts = _NUMBER.fullmatch(re.sub(r"\s+", " ", value)) if len(value) < 60 else None
    return parts if parts and any(map(str.isdigit, parts["digits"])) else None
