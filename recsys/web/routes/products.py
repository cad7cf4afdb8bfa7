"""The product search page, and the product page."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from recsys.web.catalogue import fetch_items, get_item_ids, search_items
from recsys.web.context import CurrentContext
from recsys.web.error_handlers import NotFoundError
from recsys.web.models import Id, Text
from recsys.web.pagination import PageNumber, get_page
from recsys.web.rendering import build_url, render_page
from recsys.web.routes.cart import read_cart_cookie
from recsys.web.routes.rules import RuleChange, build_rule_notice, get_rule_item_ids

router = APIRouter()


class ProductParams(RuleChange):
    id: Id


@router.get("/products")
async def search_products(request: Request, context: CurrentContext, q: Text = "", page: PageNumber = 1) -> Response:
    if q.strip():
        matches = await search_items(context, q, page, page_size=24)
    else:
        matches = get_page(get_item_ids(await context.repository.best_sellers(n=12)), 1, size=12)
    return render_page(request, "products", q=q, matches=matches, items=await fetch_items(context, matches.rows))


@router.get("/product")
async def show_product(
    request: Request, context: CurrentContext, params: Annotated[ProductParams, Query()]
) -> Response:
    repository, item_id = context.repository, params.id
    if not (await fetch_items(context, [item_id]))[item_id].is_known:
        raise NotFoundError(f"The shop has no product “{item_id}”.", build_url("/products", q=item_id), "Search for it")
    together, similar, bought_next, alternatives = await asyncio.gather(
        repository.bought_together(item_id, n=4),
        repository.similar_to(item_id, n=8),
        repository.bought_next(item_id, n=4),
        repository.alternatives(item_id, n=4),
    )
    # Pairing the item with itself gives its own buyer count.
    paired_ids = [item_id, *dict.fromkeys(get_item_ids([*together, *similar]))]
    buyer_counts = await context.fetch_in_parallel("count_shared_buyers", paired_ids, item_id=item_id)
    matches = await search_items(context, params.q, params.page, page_size=6)
    rules = await context.fetch_rows("list_rules", item_id=item_id, max_count=50, skip=0)
    listed_ids = get_item_ids([*together, *similar, *bought_next, *alternatives])
    return render_page(
        request,
        "product",
        params=params,
        lists={"together": together, "similar": similar, "next": bought_next, "alternative": alternatives},
        matches=matches,
        rules=rules,
        shared_buyers={row.item_id: row for row in buyer_counts},
        cart=read_cart_cookie(request, context),
        items=await fetch_items(context, [item_id], listed_ids, get_rule_item_ids(rules), matches.rows),
        notice=await build_rule_notice(context, params, return_to=item_id),
    )
