"""The public tables. They have a separate MetaData, so an application's create_all and Alembic ignore them."""

from typing import Any

from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    FetchedValue,
    Integer,
    MetaData,
    Numeric,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from recsys.sqlalchemy.keys import Id

metadata = MetaData(schema="recsys")

_TIMESTAMPTZ = DateTime(timezone=True)


def _build_table(name: str, /, primary_key: str = "", server_defaults: str = "", **column_types: Any) -> Table:
    """`primary_key` and `server_defaults` are space-separated column names."""
    columns = (
        Column(
            column,
            type_,
            primary_key=column in primary_key.split(),
            server_default=FetchedValue() if column in server_defaults.split() else None,
        )
        for column, type_ in column_types.items()
    )
    return Table(name, metadata, *columns)


purchases = _build_table(
    "purchases",
    server_defaults="quantity purchased_at",
    customer_id=Id,
    item_id=Id,
    order_id=Id,
    quantity=Numeric,
    purchased_at=_TIMESTAMPTZ,
    source=Text,
    amount=Numeric,
    currency=Text,
)
ratings = _build_table(
    "ratings",
    primary_key="rating_id",
    server_defaults="rated_at rating_id",
    customer_id=Id,
    item_id=Id,
    rating=Double,
    rated_at=_TIMESTAMPTZ,
    rating_id=BigInteger,
)
events = _build_table(
    "events", server_defaults="occurred_at", customer_id=Id, item_id=Id, kind=Text, occurred_at=_TIMESTAMPTZ
)
items = _build_table(
    "items",
    primary_key="item_id",
    item_id=Id,
    title=Text,
    category=Text,
    tags=ARRAY(Text),
    creator=Text,
    group_id=Id,
    price=Numeric,
    available=Boolean,
    url=Text,
    image_url=Text,
    is_charge=Boolean,
    other_categories=ARRAY(Text),
)
rules = _build_table(
    "rules",
    primary_key="rule_id",
    server_defaults="rule_id strength",
    rule_id=BigInteger,
    action=Text,
    item_id=Id,
    category=Text,
    for_item_id=Id,
    strength=Double,
    starts_at=_TIMESTAMPTZ,
    ends_at=_TIMESTAMPTZ,
    note=Text,
)
impressions = _build_table(
    "impressions",
    primary_key="impression_id",
    server_defaults="impression_id shown_at",
    impression_id=BigInteger,
    shown_at=_TIMESTAMPTZ,
    customer_id=Id,
    placement=Text,
    item_ids=ARRAY(Text),
)
clicks = _build_table(
    "clicks", impression_id=BigInteger, customer_id=Id, placement=Text, item_id=Id, clicked_at=_TIMESTAMPTZ
)

_PAIR_COLUMNS: dict[str, Any] = {
    "item_id": Id,
    "similar_item_id": Id,
    "score": REAL,
    "shared_customers": Integer,
    "trend": REAL,
}
similar_items = _build_table("similar_items", primary_key="item_id similar_item_id", **_PAIR_COLUMNS)
together_items = _build_table("together_items", primary_key="item_id similar_item_id", **_PAIR_COLUMNS)
item_stats = _build_table(
    "item_stats",
    primary_key="item_id",
    item_id=Id,
    product_id=Id,
    buyers=Integer,
    popularity=Double,
    product_popularity=Double,
    momentum=REAL,
    dormant_since=_TIMESTAMPTZ,
    repeat_buyers=Integer,
    repeat_days=REAL,
)
interests = _build_table(
    "interests",
    customer_id=Id,
    guest=Text,
    item_id=Id,
    interest=Double,
    latest_at=_TIMESTAMPTZ,
    times_bought=BigInteger,
    first_bought_at=_TIMESTAMPTZ,
    last_bought_at=_TIMESTAMPTZ,
    guest_order_id=Id,
)
builds = _build_table(
    "builds",
    primary_key="build_id",
    build_id=BigInteger,
    kind=Text,
    state=Text,
    started_at=_TIMESTAMPTZ,
    finished_at=_TIMESTAMPTZ,
    failed_at=_TIMESTAMPTZ,
    error=Text,
    reason=Text,
    engine=Text,
    timings=JSONB,
    settings=JSONB,
    items=BigInteger,
    pairs=BigInteger,
)
