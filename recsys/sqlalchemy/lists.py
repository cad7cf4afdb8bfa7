"""Each list as a subquery. An argument may be a value or a SELECT, such as the ids for `among`.

In every function, `options` are the fields of ListOptions, `key` casts the item_id column to that column's type,
and `parents` replaces a variant's item_id with its group_id.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from recsys.client.arguments import OPTION_TYPES, TEXT, TEXT_ARRAY, check_keywords
from recsys.client.list_options import OPTIONS
from recsys.sqlalchemy.keys import Id, as_key
from recsys.sqlalchemy.tables import items

type Key = sa.SQLColumnExpression[Any] | None

_SQL_TYPES: dict[str, Any] = {
    "count": sa.Integer,
    "flag": sa.Boolean,
    "number": sa.Numeric,
    "text": sa.Text,
    "texts": ARRAY(sa.Text),
}
_KINDS = {"item_ids": "texts"} | {name: option.kind for name, option in OPTIONS.items()}
_ARGUMENT_TYPES = {"item_ids": TEXT_ARRAY} | OPTION_TYPES
_COLUMNS: dict[str, Any] = {
    "rank": sa.Integer,
    "item_id": Id,
    "title": sa.Text,
    "score": sa.Double,
    "source": sa.Text,
    "because": ARRAY(sa.Text),
}


def recommend(
    customer_id: Any, *, method: str = "item_to_item", key: Key = None, parents: bool = False, **options: Any
) -> sa.Subquery:
    """Selects the personal list of `customer_id`, ranked by `method`."""
    return _select_list("recommend", key, parents, options, customer_id=customer_id, method=method)


def similar_to(
    item_id: Any, *, customer_id: Any = None, key: Key = None, parents: bool = False, **options: Any
) -> sa.Subquery:
    """Selects what the buyers of `item_id` also bought, except what `customer_id` owns or dismissed."""
    return _select_list("similar_to", key, parents, options, item_id=item_id, customer_id=customer_id)


def bought_together(
    item_id: Any, *, customer_id: Any = None, key: Key = None, parents: bool = False, **options: Any
) -> sa.Subquery:
    """Selects what is bought in the same order as `item_id`, except what `customer_id` owns or dismissed."""
    return _select_list("bought_together", key, parents, options, item_id=item_id, customer_id=customer_id)


def bought_next(
    item_id: Any, *, customer_id: Any = None, key: Key = None, parents: bool = False, **options: Any
) -> sa.Subquery:
    """Selects what the buyers of `item_id` buy on a later day, except what `customer_id` owns or dismissed."""
    return _select_list("bought_next", key, parents, options, item_id=item_id, customer_id=customer_id)


def alternatives(
    item_id: Any, *, customer_id: Any = None, key: Key = None, parents: bool = False, **options: Any
) -> sa.Subquery:
    """Selects substitutes for `item_id`, except what `customer_id` owns or dismissed."""
    return _select_list("alternatives", key, parents, options, item_id=item_id, customer_id=customer_id)


def for_cart(
    item_ids: Any, customer_id: Any = None, *, key: Key = None, parents: bool = False, **options: Any
) -> sa.Subquery:
    """Selects complements for the cart `item_ids`. `customer_id` personalizes them and excludes owned items."""
    return _select_list("for_cart", key, parents, options, item_ids=item_ids, customer_id=customer_id)


def buy_again(customer_id: Any, *, key: Key = None, parents: bool = False, **options: Any) -> sa.Subquery:
    """Selects the repeat purchases of `customer_id`, the most due first."""
    return _select_list("buy_again", key, parents, options, customer_id=customer_id)


def best_sellers(*, customer_id: Any = None, key: Key = None, parents: bool = False, **options: Any) -> sa.Subquery:
    """Selects the current best sellers, except what `customer_id` owns or dismissed."""
    return _select_list("best_sellers", key, parents, options, customer_id=customer_id)


def trending(*, customer_id: Any = None, key: Key = None, parents: bool = False, **options: Any) -> sa.Subquery:
    """Selects the items whose sales are rising significantly, except what `customer_id` owns or dismissed."""
    return _select_list("trending", key, parents, options, customer_id=customer_id)


def _select_list(function_name: str, key: Key, parents: bool, options: dict[str, Any], **arguments: Any) -> sa.Subquery:
    check_keywords(function_name, options, OPTIONS)
    named_arguments = (
        sa.literal_column(name).op("=>")(_cast_argument(name, value)) for name, value in (arguments | options).items()
    )
    columns = (sa.column(column, type_) for column, type_ in _COLUMNS.items())
    rows = getattr(sa.func.recsys, function_name)(*named_arguments).table_valued(*columns)
    item_id: Any = rows.c.item_id
    if parents:
        group_id = sa.select(items.c.group_id).where(items.c.item_id == item_id).correlate(rows).scalar_subquery()
        item_id = sa.func.coalesce(group_id, item_id)
    if key is not None:
        item_id = as_key(item_id, key)
    selected = (item_id.label("item_id") if column.name == "item_id" else column for column in rows.c)
    return sa.select(*selected).subquery()


def _cast_argument(name: str, value: Any) -> sa.ColumnElement[Any]:
    kind = _KINDS.get(name, "text")
    if isinstance(value, sa.SelectBase):
        value = sa.func.array(value.scalar_subquery()) if kind == "texts" else value.scalar_subquery()
    elif not isinstance(value, sa.SQLColumnExpression):
        value = _ARGUMENT_TYPES.get(name, TEXT).convert(name, value)
    return sa.cast(value, _SQL_TYPES[kind])
