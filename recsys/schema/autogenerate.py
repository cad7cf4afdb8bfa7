"""Support for a host app whose own Alembic runs with include_schemas=True."""

from collections.abc import Mapping


def outside_recsys(name: str | None, type_: str, parent_names: Mapping[str, str | None]) -> bool:
    """An Alembic `include_name` hook that excludes the schema recsys, whose tables autogenerate would drop."""
    return (name if type_ == "schema" else parent_names.get("schema_name")) != "recsys"
