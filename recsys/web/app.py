"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from recsys.web.auth import AuthMiddleware
from recsys.web.context import AppContext
from recsys.web.error_handlers import register_error_handlers
from recsys.web.limits import LimitsMiddleware
from recsys.web.routes import api, cart, customers, experiments, feedback, overview, products, rules


def create_app(context: AppContext) -> FastAPI:
    """Creates the application, which shares `context` between requests and closes it on shutdown."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await context.close()

    app = FastAPI(
        title="recsys",
        version=version("recsys"),
        description="Recommendations from a shop's orders. Every route but health needs the bearer token.",
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # Swagger UI and ReDoc load scripts from a CDN.
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.context = context
    app.include_router(api.router)
    for module in (overview, customers, feedback, products, cart, rules, experiments):
        app.include_router(module.router, include_in_schema=False)
    register_error_handlers(app)
    app.add_middleware(LimitsMiddleware, timeout=context.timeout)
    app.add_middleware(AuthMiddleware, context=context)
    return app
