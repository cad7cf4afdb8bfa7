"""The customer search page, and the "Your Recommendations" page."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from recsys.web.catalogue import fetch_items, get_item_ids
from recsys.web.context import CurrentContext
from recsys.web.models import Text
from recsys.web.pagination import PageNumber, get_page
from recsys.web.rendering import render_page
from recsys.web.routes.feedback import Feedback, SortOrder, build_feedback_notice, require_customer

router = APIRouter()

_MAX_SEARCH_RESULTS = 500
_SORT_OPTIONS: dict[SortOrder, tuple[str, Callable[[Any], Any]]] = {
    "rank": ("Most recommended", lambda item: 0),
    "sales": ("Best selling", lambda item: -(item.popularity or 0)),
    "cheapest": ("Lowest price", lambda item: (item.price is None, item.price or 0)),
    "dearest": ("Highest price", lambda item: (item.price is None, -(item.price or 0))),
    "title": ("Title", lambda item: item.display_name.casefold()),
}


@router.get("/customers")
async def search_customers(request: Request, context: CurrentContext, q: Text = "", page: PageNumber = 1) -> Response:
    text = q.strip()
    prefixes = list({text, text.lower(), text.upper(), text.capitalize(), text.title()})
    matches = await context.fetch_rows("search_customers", prefixes=prefixes, max_count=_MAX_SEARCH_RESULTS + 1)
    customer_ids = [row.customer_id for row in matches[:_MAX_SEARCH_RESULTS]]
    id_page = get_page(customer_ids, page, size=20, is_complete=len(matches) <= _MAX_SEARCH_RESULTS)
    customers = await context.fetch_rows("list_customers", customer_ids=id_page.rows)
    return render_page(request, "customers", q=q, page=id_page, customers=customers)


@router.get("/customer")
async def show_customer(request: Request, context: CurrentContext, params: Annotated[Feedback, Query()]) -> Response:
    # Skipped after an action, because an undo may have deleted the customer's only row.
    if not params.action:
        await require_customer(context, params.id)
    recommendations, history, facets = await asyncio.gather(
        context.repository.recommend(params.id, n=48, category=params.category or None, tag=params.tag or None),
        context.fetch_rows("list_customer_history", customer_id=params.id, item_id=None),
        context.fetch_cached("list_facets"),
    )
    history_by_item = {row.item_id: row for row in history}
    purchases = get_page([row for row in history if row.is_bought or row.stars or row.is_gift], params.page, size=15)
    dismissals = get_page([row for row in history if row.is_dismissed], params.dismissed_page, size=15)
    listed_ids = get_item_ids([*recommendations, *purchases.rows, *dismissals.rows])
    seed_ids = [row.because[0] for row in recommendations if row.because]
    items = await fetch_items(context, listed_ids, seed_ids, [params.item])

    _, sort_key = _SORT_OPTIONS[params.sort]
    page = get_page(sorted(recommendations, key=lambda row: sort_key(items[row.item_id])), params.list_page, size=12)
    personalized_ids = get_item_ids(row for row in page.rows if row.source == "similar")
    notice = None
    if params.action and params.item:
        notice = build_feedback_notice(params, history_by_item.get(params.item), items[params.item].display_name)
    return render_page(
        request,
        "customer",
        params=params,
        recommendations=page,
        reasons=await context.fetch_in_parallel("list_reasons", personalized_ids, customer_id=params.id),
        history_by_item=history_by_item,
        purchases=purchases,
        dismissals=dismissals,
        facets=facets.rows if facets else [],
        sort_labels={order: label for order, (label, _) in _SORT_OPTIONS.items()},
        items=items,
        notice=notice,
    )
