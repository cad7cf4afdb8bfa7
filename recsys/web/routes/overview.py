"""The overview page: model health, best sellers, trending items, bundles and recent builds."""

import asyncio

from fastapi import APIRouter, Request, Response

from recsys.web.catalogue import fetch_items, get_item_ids
from recsys.web.context import CurrentContext
from recsys.web.rendering import render_page

router = APIRouter()


@router.get("/")
async def show_overview(request: Request, context: CurrentContext) -> Response:
    problems, status, bundles = await asyncio.gather(
        *map(context.fetch_cached, ("list_problems", "get_status", "list_bundles"))
    )
    best_sellers = await context.repository.best_sellers()
    trending = await context.repository.trending(fallback=False)
    rebuilds = await context.fetch_rows("list_builds", only_rebuilds=True, max_count=30)
    bundled_ids = [id for row in (bundles.rows if bundles else []) for id in (row.item_id, row.other_item_id)]
    return render_page(
        request,
        "overview",
        problems=problems,
        cached_status=status,
        bundles=bundles,
        builds=await context.fetch_rows("list_builds", only_rebuilds=False, max_count=8),
        rebuilds=[build for build in reversed(rebuilds) if build.finished_at],
        best_sellers=best_sellers,
        trending=trending,
        items=await fetch_items(context, get_item_ids([*best_sellers, *trending]), bundled_ids),
    )
