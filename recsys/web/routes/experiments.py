"""The experiment list with the placement funnels, and each experiment's results."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response

from recsys.web.context import CurrentContext
from recsys.web.error_handlers import NotFoundError
from recsys.web.lift_chart import build_lift_chart
from recsys.web.models import Id
from recsys.web.rendering import render_page

router = APIRouter()


@router.get("/experiments")
async def list_experiments(request: Request, context: CurrentContext) -> Response:
    funnels, revenues = await asyncio.gather(
        context.fetch_cached("list_funnels"), context.fetch_cached("list_placement_revenue")
    )
    experiments = await context.fetch_rows("list_experiments", name=None)
    return render_page(
        request, "experiments", experiments=experiments, funnels=funnels, revenues=revenues.rows if revenues else []
    )


@router.get("/experiment")
async def show_experiment(request: Request, context: CurrentContext, name: Id) -> Response:
    if not (experiment := await context.fetch_one("list_experiments", name=name)):
        raise NotFoundError(f"There is no experiment “{name}”.", "/experiments", "See the experiments")
    cached_results, history = await asyncio.gather(
        context.fetch_cached("list_experiment_results", name=name),
        context.fetch_cached("list_experiment_history", name=name),
    )
    results = cached_results.rows[::-1] if cached_results else []
    revenues = None
    # This repeats the slow aggregation, so it runs only if the revenue has no means.
    if any(row.metric == "revenue" and row.control is row.treatment is None for row in results):
        revenues = await context.fetch_cached("list_experiment_revenue", name=name)

    def get_snapshots(result: Any) -> list[tuple[float, Any]]:
        snapshots = [(row.day, row) for row in (history.rows if history else []) if row.metric == result.metric]
        return [*snapshots, (experiment.day_count, result)]

    return render_page(
        request,
        "experiment",
        experiment=experiment,
        cached_results=cached_results,
        revenues=revenues.rows if revenues else [],
        primary_result=next((row for row in results if row.outcome != "missing"), None),
        results=[(result, build_lift_chart(get_snapshots(result))) for result in results],
    )
