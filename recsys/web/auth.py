"""Authentication and CSRF protection. The API takes a bearer token, and the pages also take a session cookie."""

import hmac
from collections.abc import AsyncIterator
from urllib.parse import parse_qs

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys.web.context import AppContext, CurrentContext, require_writes
from recsys.web.error_handlers import build_error_response, is_api_request

_HEALTH_PATH = "/api/v1/health"


class AuthMiddleware:
    """Authenticates requests before routing, so that a new route is protected by default."""

    def __init__(self, app: ASGIApp, context: AppContext) -> None:
        self._app, self._context = app, context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._check_request(Request(scope)) if scope["type"] == "http" else None
        await (response or self._app)(scope, receive, send)

    def _check_request(self, request: Request) -> Response | None:
        """Returns a 401 or a sign-in or sign-out redirect, or None if `request` may proceed."""
        path, token = request.scope["path"], self._context.token
        scheme, _, bearer_token = request.headers.get("authorization", "").partition(" ")
        if path == _HEALTH_PATH or (scheme.lower() == "bearer" and _is_same_secret(bearer_token, token)):
            return None
        if is_api_request(request):
            return build_error_response(request, 401, "Send the token in a header: Authorization: Bearer TOKEN")

        cookie_name, session = self._context.get_cookie_name("cookie"), self._context.compute_secret("session")
        query_token = request.query_params.get("token")
        if request.method == "GET" and query_token and _has_token(query_token, token):
            url = request.url.remove_query_params("token")
            response = RedirectResponse("/" + url.path.lstrip("/\\") + (f"?{url.query}" if url.query else ""), 303)
            is_https = request.url.scheme == "https"
            response.set_cookie(cookie_name, session, httponly=True, samesite="lax", secure=is_https)
            return response
        if path == "/sign-out":
            response = RedirectResponse("/", 303)
            response.delete_cookie(cookie_name)
            response.delete_cookie(self._context.get_cookie_name("cart"))
            return response
        if _is_same_secret(request.cookies.get(cookie_name, ""), session):
            return None
        if query_token:
            return build_error_response(request, 401, "That is not this server's token.")
        return build_error_response(request, 401, "Open the link that recsys serve printed, or enter its token.")


async def _check_csrf(request: Request, context: CurrentContext) -> None:
    csrf_token = str((await request.form()).get("csrf"))
    is_cross_origin = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    if is_cross_origin or not _is_same_secret(csrf_token, context.compute_secret("form")):
        raise HTTPException(403, "This form didn't come from these pages. Reload the page and try again.")


async def _acquire_write_lock(context: CurrentContext) -> AsyncIterator[None]:
    # Form handlers check for a duplicate and then write, so the two requests of a double click must run serially.
    async with context.write_lock:
        yield


WRITE_FORM_DEPENDENCIES = [Depends(_check_csrf), Depends(require_writes), Depends(_acquire_write_lock)]


def _has_token(text: str, token: str) -> bool:
    """Whether `text` is `token`, or a sign-in URL that contains it."""
    candidates = [text.strip(), *parse_qs(text.strip().partition("?")[2]).get("token", [])]
    return any(_is_same_secret(candidate, token) for candidate in candidates)


def _is_same_secret(actual: str, expected: str) -> bool:
    return hmac.compare_digest(actual.encode(errors="replace"), expected.encode())
