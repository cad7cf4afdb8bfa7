"""Validates and converts arguments. A driver would send a value of the wrong type as text, which matches nothing."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, get_args, get_origin, get_type_hints

from recsys.client.batch_rows import read_rows
from recsys.client.list_options import Id, ListName, ListOptions
from recsys.errors import InvalidArgumentError


@dataclass(frozen=True)
class ArgumentType:
    """`converter(name, value)` returns what the driver sends. `cast` follows the placeholder in the SQL call."""

    converter: Callable[[str, Any], Any]
    cast: str = ""

    def convert(self, name: str, value: object) -> Any:
        """None stays None: the SQL function decides whether it accepts NULL."""
        return None if value is None else self.converter(name, value)


def get_argument_type(name: str, annotation: Any) -> ArgumentType:
    """Returns the type of the parameter `name`, from its `annotation`. The first member of a union decides."""
    python_type = get_args(annotation | None)[0]
    if python_type is int and name.endswith("_id"):
        return _BIGINT
    return TEXT if get_origin(python_type) is Literal else _TYPES_BY_ANNOTATION[python_type]


def check_keywords(function_name: str, keywords: Mapping[str, Any], parameters: Mapping[str, Any]) -> None:
    """Raises TypeError, as Python would for `function_name`, if one of `keywords` is not in `parameters`."""
    if unknown := keywords.keys() - parameters.keys():
        raise TypeError(f"{function_name}() got an unexpected keyword argument '{min(unknown)}'")


def _reject_value(name: str, expected: str, value: object) -> NoReturn:
    raise InvalidArgumentError(f"{name} must be {expected}, got {value!r}.")


def _to_text(name: str, value: object) -> str:
    if type(value) is int or (type(value) is str and "\x00" not in value):
        return str(value)  # Fast path: the checks below would dominate the conversion of a long array.
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    if is_fraction or isinstance(value, bool) or (isinstance(value, Iterable) and not isinstance(value, str)):
        _reject_value(name, "one string or integer", value)
    if hasattr(value, "_meta") or hasattr(value, "_sa_instance_state"):  # A Django or SQLAlchemy model instance.
        _reject_value(name, "the object's id", value)
    # str() of a (str, Enum) member returns its name, not its value.
    text = str.__str__(value) if isinstance(value, str) else str(value)
    return text if "\x00" not in text else _reject_value(name, "text without a NUL character", value)


def _to_text_array(name: str, values: object) -> list[str | None]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        _reject_value(name, f"a list, such as [{values!r}]", values)
    element_name = f"Each element of {name}"
    return [None if value is None else _to_text(element_name, value) for value in values]


def _to_integer(name: str, value: object, bits: int = 32) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or abs(int(value)) >= 2 ** (bits - 1):
        _reject_value(name, f"a {bits}-bit integer", value)
    return int(value)


def _to_numeric(name: str, value: object) -> Decimal:
    if isinstance(value, Real | Decimal | str):
        with suppress(ArithmeticError):
            return Decimal(str(value))
    _reject_value(name, "a number", value)


def _to_boolean(name: str, value: object) -> bool:
    return value if isinstance(value, bool) else _reject_value(name, "True or False", value)


def _to_timestamp(name: str, value: object) -> date | str:
    return value if isinstance(value, date | str) else _reject_value(name, "a datetime", value)


def _serialize_rows(_name: str, source: object) -> str:
    rows = read_rows(source)
    for row in rows:
        for column, value in row.items():
            if isinstance(value, str) or column in ("customer_id", "item_id", "order_id", "group_id"):
                TEXT.convert(column, value)
            elif isinstance(value, float) and math.isinf(value):
                _reject_value(column, "finite", value)
        if row.get("item_ids") is not None:
            row["item_ids"] = _to_text_array("item_ids", row["item_ids"])
    return json.dumps(rows, default=str)


def _serialize_page_lists(name: str, lists: Iterable[str | Mapping[str, Any]]) -> str:
    if isinstance(lists, str | Mapping):
        _reject_value(name, f"a list, such as [{lists!r}]", lists)
    types = {"list": TEXT, "name": TEXT} | OPTION_TYPES
    entries = []
    for item in lists:
        entry = {"list": None, "name": None, **(item if isinstance(item, Mapping) else {"list": item})}
        check_keywords("page", entry, types)
        entries.append({key: types[key].convert(key, value) for key, value in entry.items()})
    return json.dumps(entries, default=str)


# Some drivers cannot bind an untyped value to an anycompatible parameter, or a string to a jsonb one.
_TEXT_CAST = "::pg_catalog.text"
_JSONB_CAST = "::pg_catalog.text::pg_catalog.jsonb"

TEXT = ArgumentType(_to_text, _TEXT_CAST)
TEXT_ARRAY = ArgumentType(_to_text_array)
_BIGINT = ArgumentType(partial(_to_integer, bits=64))
_TYPES_BY_ANNOTATION: dict[Any, ArgumentType] = {
    str: TEXT,
    int: ArgumentType(_to_integer),
    float: ArgumentType(_to_numeric),
    bool: ArgumentType(_to_boolean),
    datetime: ArgumentType(_to_timestamp),
    Iterable[str]: TEXT_ARRAY,
    Iterable[Id]: TEXT_ARRAY,
    Iterable[Mapping[str, object]]: ArgumentType(_serialize_rows, _JSONB_CAST),
    Iterable[ListName | Mapping[str, Any]]: ArgumentType(_serialize_page_lists, _JSONB_CAST),
}
OPTION_TYPES = {name: get_argument_type(name, annotation) for name, annotation in get_type_hints(ListOptions).items()}
