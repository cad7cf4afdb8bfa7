"""Item-to-item recommendations that live inside PostgreSQL."""

from recsys.client.repository import AsyncRepository, Repository
from recsys.errors import InvalidArgumentError, NothingToDoError, RecsysError, SchemaError
from recsys.results import (
    Build,
    Bundle,
    CampaignRow,
    ExperimentResult,
    ExperimentRevenue,
    Funnel,
    PlacementRevenue,
    Prospect,
    Reason,
    Recommendation,
    Rule,
    SegmentMatch,
    SimilarCustomer,
    Sync,
)
from recsys.schema.autogenerate import outside_recsys

__all__ = [
    "AsyncRepository",
    "Build",
    "Bundle",
    "CampaignRow",
    "ExperimentResult",
    "ExperimentRevenue",
    "Funnel",
    "InvalidArgumentError",
    "NothingToDoError",
    "PlacementRevenue",
    "Prospect",
    "Reason",
    "Recommendation",
    "RecsysError",
    "Repository",
    "Rule",
    "SchemaError",
    "SegmentMatch",
    "SimilarCustomer",
    "Sync",
    "outside_recsys",
]
