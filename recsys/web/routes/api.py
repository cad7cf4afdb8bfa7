"""The JSON API. Ids are passed in the query string or the body, so they may contain any character.

A route's `name`, which defaults to its function's name, determines its OpenAPI operation id and must not change.
"""

from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query
from fastapi.security import HTTPBearer

from recsys import (
    Bundle,
    CampaignRow,
    ExperimentResult,
    ExperimentRevenue,
    Funnel,
    PlacementRevenue,
    Prospect,
    Reason,
    Recommendation,
)
from recsys.client.methods import BatchKind
from recsys.web import models
from recsys.web.context import AppContext, CurrentContext, require_writes
from recsys.web.models import Batch, Id, ListLength, Receipt, Timestamp

T = TypeVar("T")
FromQuery = Annotated[T, Query()]


def _describe_errors(descriptions: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": models.ErrorResponse, "description": text} for status, text in descriptions.items()}


router = APIRouter(
    prefix="/api/v1",
    responses=_describe_errors({414: "The URL is too long", 503: "The database is down or timed out. Retry."}),
)
# AuthMiddleware enforces the token. These options only declare it in the OpenAPI document.
_AUTH_OPTIONS: dict[str, Any] = {
    "dependencies": [Depends(HTTPBearer(auto_error=False))],
    "responses": _describe_errors({401: "Missing or invalid token", 422: "Invalid input, which the message names"}),
}
_WRITE_ERRORS = {
    400: "The body is not JSON",
    403: "The server was started without --allow-writes, or its role may not write",
    409: "This batch_id was used for other rows",
    413: "The body is too large",
}
_read_router = APIRouter(tags=["lists"], **_AUTH_OPTIONS)
_write_router = APIRouter(
    tags=["writes"], dependencies=[Depends(require_writes)], responses=_describe_errors(_WRITE_ERRORS)
)


@router.get("/health", name="health")
async def check_health(context: CurrentContext) -> dict[str, str]:
    """Checks the database connection. Needs no token."""
    await context.fetch_rows("ping")
    return {"status": "ok"}


@_read_router.get("/recommend", name="recommend")
async def get_recommendations(context: CurrentContext, query: FromQuery[models.RecommendQuery]) -> list[Recommendation]:
    """Returns personalized recommendations for `customer_id`."""
    return await context.repository.recommend(**query.model_dump())


@_read_router.get("/similar_to", name="similar_to")
async def get_similar_items(context: CurrentContext, query: FromQuery[models.ItemQuery]) -> list[Recommendation]:
    """Returns the items that buyers of `item_id` also bought."""
    return await context.repository.similar_to(**query.model_dump())


@_read_router.get("/bought_together", name="bought_together")
async def get_bought_together(context: CurrentContext, query: FromQuery[models.ItemQuery]) -> list[Recommendation]:
    """Returns the items bought in the same order as `item_id`."""
    return await context.repository.bought_together(**query.model_dump())


@_read_router.get("/bought_next", name="bought_next")
async def get_bought_next(context: CurrentContext, query: FromQuery[models.ItemQuery]) -> list[Recommendation]:
    """Returns the items that buyers of `item_id` bought on a later day."""
    return await context.repository.bought_next(**query.model_dump())


@_read_router.get("/alternatives", name="alternatives")
async def get_alternatives(context: CurrentContext, query: FromQuery[models.ItemQuery]) -> list[Recommendation]:
    """Returns substitutes for `item_id`."""
    return await context.repository.alternatives(**query.model_dump())


@_read_router.get("/for_cart", name="for_cart")
async def get_cart_recommendations(context: CurrentContext, query: FromQuery[models.CartQuery]) -> list[Recommendation]:
    """Returns recommendations for a cart that contains `item_ids`."""
    return await context.repository.for_cart(**query.model_dump())


@_read_router.get("/best_sellers", name="best_sellers")
async def get_best_sellers(
    context: CurrentContext, query: FromQuery[models.OptionalCustomerQuery]
) -> list[Recommendation]:
    """Returns the current best sellers."""
    return await context.repository.best_sellers(**query.model_dump())


@_read_router.get("/trending", name="trending")
async def get_trending(context: CurrentContext, query: FromQuery[models.OptionalCustomerQuery]) -> list[Recommendation]:
    """Returns the items with a statistically significant increase in buyers."""
    return await context.repository.trending(**query.model_dump())


@_read_router.get("/bundles", name="bundles")
async def get_bundles(context: CurrentContext, n: ListLength = 10) -> list[Bundle]:
    """Returns the `n` item pairs that co-occur in orders most significantly. A large shop needs a longer --timeout."""
    return await context.repository.bundles(n)


@_read_router.get("/buy_again", name="buy_again")
async def get_buy_again(context: CurrentContext, query: FromQuery[models.CustomerQuery]) -> list[Recommendation]:
    """Returns the repeat purchases of `customer_id`, most due first."""
    return await context.repository.buy_again(**query.model_dump())


@_read_router.get("/campaign", name="campaign")
async def get_campaign(context: CurrentContext, query: FromQuery[models.CampaignQuery]) -> list[CampaignRow]:
    """Returns `list` for each of `customer_ids`, with prices and URLs."""
    return await context.repository.campaign(**query.model_dump())


@_read_router.get("/page", name="page")
async def get_page(context: CurrentContext, query: FromQuery[models.PageQuery]) -> dict[str, list[Recommendation]]:
    """Returns each of `lists`, with products deduplicated across them."""
    return await context.repository.page(**query.model_dump())


@_read_router.get("/why", name="why")
async def get_reasons(context: CurrentContext, customer_id: Id, item_id: Id) -> list[Reason]:
    """Returns each history item's contribution to the score of `item_id` for `customer_id`."""
    return await context.repository.why(customer_id, item_id)


@_read_router.get("/audience", name="audience")
async def get_audience(context: CurrentContext, item_id: Id, n: ListLength = 10) -> list[Prospect]:
    """Returns the `n` customers most likely to buy `item_id`. A large shop needs a longer --timeout."""
    return await context.repository.audience(item_id, n)


@_read_router.get("/arm", name="arm")
async def get_arm(context: CurrentContext, name: Id, customer_id: Id) -> dict[str, str]:
    """Returns the arm of experiment `name` to which `customer_id` is assigned."""
    return {"arm": await context.repository.arm(name, customer_id)}


@_read_router.get("/experiment_results", name="experiment_results")
async def get_experiment_results(context: CurrentContext, name: Id) -> list[ExperimentResult]:
    """Returns each metric and its lift for experiment `name`. A large shop needs a longer --timeout."""
    return await context.repository.experiment_results(name)


@_read_router.get("/experiment_revenue", name="experiment_revenue")
async def get_experiment_revenue(context: CurrentContext, name: Id) -> list[ExperimentRevenue]:
    """Returns each arm's revenue by currency for experiment `name`. A large shop needs a longer --timeout."""
    return await context.repository.experiment_revenue(name)


@_read_router.get("/placement_report", name="placement_report")
async def get_placement_report(context: CurrentContext, since: Timestamp | None = None) -> list[Funnel]:
    """Returns each placement's funnel, starting at `since`. A large shop needs a longer --timeout."""
    return await context.repository.placement_report(since)


@_read_router.get("/placement_revenue", name="placement_revenue")
async def get_placement_revenue(context: CurrentContext, since: Timestamp | None = None) -> list[PlacementRevenue]:
    """Returns each placement's attributed sales by currency, starting at `since`."""
    return await context.repository.placement_revenue(since)


async def _write_batch(context: AppContext, kind: BatchKind, batch: Batch[Any]) -> Receipt:
    rows = (row.model_dump(exclude_unset=True) for row in batch.rows)
    is_new = await context.repository.write_batch(kind, batch.batch_id, rows)
    return Receipt(stored=len(batch.rows) if is_new else 0, already_stored=not is_new)


@_write_router.post("/purchases")
async def write_purchases(context: CurrentContext, batch: Batch[models.Purchase]) -> Receipt:
    """Stores order lines atomically."""
    return await _write_batch(context, "purchases", batch)


@_write_router.post("/ratings")
async def write_ratings(context: CurrentContext, batch: Batch[models.Rating]) -> Receipt:
    """Stores ratings atomically. A customer's latest rating of an item wins."""
    return await _write_batch(context, "ratings", batch)


@_write_router.post("/events")
async def write_events(context: CurrentContext, batch: Batch[models.Event]) -> Receipt:
    """Stores views, cart adds, wishlists, dismissals and gifts atomically."""
    return await _write_batch(context, "events", batch)


@_write_router.post("/items")
async def write_items(context: CurrentContext, batch: Batch[models.Item]) -> Receipt:
    """Inserts or updates items atomically."""
    return await _write_batch(context, "items", batch)


@_write_router.post("/impressions")
async def record_impressions(context: CurrentContext, log: models.Log[models.Impression]) -> dict[str, list[int]]:
    """Records list impressions atomically. A retry with the same `batch_id` returns the same ids."""
    rows = (row.model_dump() for row in log.rows)
    return {"impression_ids": await context.repository.record_impressions(rows, batch_id=log.batch_id)}


@_write_router.post("/clicks")
async def record_clicks(context: CurrentContext, log: models.Log[models.Click]) -> dict[str, int]:
    """Records clicks atomically. Duplicates are ignored."""
    return {"stored": await context.repository.record_clicks(row.model_dump() for row in log.rows)}


@_write_router.post("/cancel_order")
async def cancel_order(context: CurrentContext, order: models.Order) -> dict[str, bool]:
    """Deletes the lines of `order_id`. Returns 422 if the order is synced, or if several customers have this id."""
    return {"was_stored": await context.repository.cancel_order(**order.model_dump())}


@_write_router.post("/record_return")
async def record_return(context: CurrentContext, line: models.Return) -> dict[str, float]:
    """Records a return of `item_id` from `order_id`. `quantity` is capped at the unreturned units."""
    return {"returned": float(await context.repository.record_return(**line.model_dump()))}


@_write_router.post("/merge_customers", status_code=204)
async def merge_customers(context: CurrentContext, merge: models.Merge) -> None:
    """Moves the rows of `from_id` to `into_id`, as when a visitor signs in."""
    await context.repository.merge_customers(merge.from_id, merge.into_id)


@_write_router.post("/forget_customer", status_code=204)
async def forget_customer(context: CurrentContext, erasure: models.Erasure) -> None:
    """Erases the data of `customer_id`."""
    await context.repository.forget_customer(erasure.customer_id)


router.include_router(_read_router)
router.include_router(_write_router, **_AUTH_OPTIONS)
