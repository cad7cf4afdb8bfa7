"""Reads the rows of a batch from mappings or a DataFrame. It imports neither pandas, Polars nor NumPy."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from recsys.errors import InvalidArgumentError

_NUMERIC_COLUMNS = {"quantity", "amount", "rating", "price"}
_UNCONVERTED_TYPES = (str, int, type(None), bytes, Mapping)
_MAX_EXACT_FLOAT = 2**53


class DataFrame(Protocol):
    """A pandas or Polars DataFrame."""

    @property
    def columns(self) -> Any: ...


def read_rows(rows: Any) -> list[dict[str, Any]]:
    """Returns `rows` as dicts, with built-in types for NumPy's, and None for NaN, NaT and pd.NA."""
    if hasattr(type(rows), "to_dicts"):  # Polars.
        rows = rows.to_dicts()
    elif hasattr(type(rows), "iterrows"):  # pandas.
        rows = rows.to_dict("records")
    if not isinstance(rows, Iterable):
        raise InvalidArgumentError(f"rows must be a DataFrame or an iterable of mappings, got {type(rows).__name__}.")
    return [_read_row(row) for row in rows]


def _read_row(row: Any) -> dict[str, Any]:
    try:
        fields = dict(row)
    except TypeError, ValueError:
        raise InvalidArgumentError(f"Each element of rows must map columns to values, got {row!r}.") from None
    return {column: _read_value(column, value) for column, value in fields.items()}


def _read_value(column: str, value: Any) -> Any:
    if isinstance(value, _UNCONVERTED_TYPES):
        return value
    if isinstance(value, Iterable):
        return [_read_value(column, element) for element in value]
    # NaN and NaT are unequal to themselves. A comparison with pd.NA has no truth value.
    if type(value).__name__ == "NAType" or value != value:
        return None
    match getattr(getattr(value, "dtype", None), "kind", None):
        case "b" | "i" | "u":
            return value.item()
        case "f":
            value = float(str(value))  # item() would turn the float32 9.99 into 9.989999771118164.
    # One missing value makes pandas store a column of integers as floats.
    is_exact_integer = isinstance(value, float) and value.is_integer() and abs(value) < _MAX_EXACT_FLOAT
    return int(value) if is_exact_integer and column not in _NUMERIC_COLUMNS else value
