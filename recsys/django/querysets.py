"""Converts lists into querysets."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db import connection, connections
from django.db.models import Case, IntegerField, Manager, Model, QuerySet, When

from recsys import Recommendation, Repository

shop = Repository(connection)
"""The repository of the default database. It uses the calling thread's connection and `atomic` block."""


def in_rank_order[M: Model](
    objects: QuerySet[M] | Manager[M], rows: Iterable[Recommendation], *, field: str = "pk", parents: bool = False
) -> QuerySet[M]:
    """Filters `objects` to `rows`, ordered by the annotation `recsys_rank`.

    `field` is matched with each row's item id or, if `parents` is true, with its group id.
    """
    queryset = objects.all()
    ranks = {row.item_id: row.rank for row in rows}
    group_ids = Repository(connections[queryset.db]).group_ids(ranks) if parents and ranks else {}
    key_field: Any = queryset.model._meta.pk if field == "pk" else queryset.model._meta.get_field(field)

    ranks_by_key: dict[Any, int] = {}
    for item_id, rank in ranks.items():
        with suppress(ValidationError):  # An id from another source may be invalid for this field.
            ranks_by_key.setdefault(key_field.to_python(group_ids.get(item_id, item_id)), rank)
    cases = (When(**{field: key}, then=rank) for key, rank in ranks_by_key.items())
    matches = queryset.filter(**{f"{field}__in": list(ranks_by_key)})
    ranked: QuerySet[M] = matches.annotate(recsys_rank=Case(*cases, output_field=IntegerField()))
    return ranked.order_by("recsys_rank")
