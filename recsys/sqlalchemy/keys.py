"""Converts between recsys ids, which are text, and application keys, which are often integers or UUIDs."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from recsys.client.arguments import TEXT


class Id(sa.TypeDecorator[str]):
    """A text column type that also binds integers and UUIDs."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return TEXT.convert("id", value)


def as_key[K](id: sa.SQLColumnExpression[Any], key: sa.SQLColumnExpression[K]) -> sa.ColumnElement[K]:
    """Casts the recsys column `id` to the type of `key`. A value that cannot be cast becomes NULL."""
    key_type: sa.types.TypeEngine[Any] = key.label(None).type
    storage_type = key_type
    if isinstance(key_type, sa.TypeDecorator):
        storage_type = key_type.load_dialect_impl(postgresql.dialect())  # type: ignore[no-untyped-call]

    converted: sa.ColumnElement[Any]
    if isinstance(storage_type, sa.Integer):
        number = sa.case((id.regexp_match("^(0|-?[1-9][0-9]{0,18})$"), sa.cast(id, sa.Numeric)))
        converted = sa.cast(sa.case((number.between(-(2**63), 2**63 - 1), number)), sa.BigInteger)
    elif isinstance(storage_type, sa.Uuid) and storage_type.native_uuid:
        converted = sa.cast(sa.case((id.regexp_match("^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){6}$"), id)), sa.Uuid)
    else:
        # The index on `key` is usable only under its own collation.
        converted = sa.collate(id, getattr(storage_type, "collation", None) or "default")
    return sa.type_coerce(converted, key_type)
