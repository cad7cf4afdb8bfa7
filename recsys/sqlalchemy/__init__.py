"""Our tables and lists as SQLAlchemy selectables, to join with an app's own."""

from recsys.sqlalchemy.keys import as_key
from recsys.sqlalchemy.lists import (
    alternatives,
    best_sellers,
    bought_next,
    bought_together,
    buy_again,
    for_cart,
    recommend,
    similar_to,
    trending,
)
from recsys.sqlalchemy.tables import (
    builds,
    events,
    interests,
    item_stats,
    items,
    metadata,
    purchases,
    ratings,
    rules,
    similar_items,
    together_items,
)

__all__ = [
    "alternatives",
    "as_key",
    "best_sellers",
    "bought_next",
    "bought_together",
    "builds",
    "buy_again",
    "events",
    "for_cart",
    "interests",
    "item_stats",
    "items",
    "metadata",
    "purchases",
    "ratings",
    "recommend",
    "rules",
    "similar_items",
    "similar_to",
    "together_items",
    "trending",
]
