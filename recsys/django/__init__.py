"""The Django integration, for PostgreSQL databases. It needs no entry in INSTALLED_APPS."""

from recsys.django.operations import Connect, Install
from recsys.django.querysets import in_rank_order, shop

__all__ = ["Connect", "Install", "in_rank_order", "shop"]
