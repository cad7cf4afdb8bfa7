"""Maps exceptions to error responses: JSON for the API, and HTML for the pages."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from recsys import InvalidArgumentError, SchemaError
from recsys.web.rendering import render_page

_TITLES = {401: "Sign in", 403: "Not allowed", 404: "Not found", 503: "The database isn't answering"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
# Keyed by SQLSTATE or SQLSTATE class. Any other database error is a 503.
_STATUS_BY_SQLSTATE = {"22": 422, "54": 422, "23": 422, "23505": 409, "42501": 403, "25006": 403}


class NotFoundError(Exception):
    """An unknown id. The 404 page shows `message`, and links to `link_url` with `link_label`."""

    def __init__(self, message: str, link_url: str, link_label: str) -> None:
        super().__init__(message)
        self.link = link_url, link_label


def is_api_request(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def build_error_response(
    request: Request, status: int, message: str, link: tuple[str, str] = ("/", "Go to the overview")
) -> Response:
    """Returns `message` with HTTP `status`, as JSON or as a page. `link` is the URL and label of the page's button."""
    response: Response
    if is_api_request(request):
        response = JSONResponse({"detail": message}, status)
    else:
        title = _TITLES.get(status, "That didn't work")
        response = render_page(request, "error", status, title=title, message=message, link=link)
    response.headers.update(_HEADERS.get(status, {}))
    return response


def register_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def handle_http_exception(request: Request, error: HTTPException) -> Response:
        response = build_error_response(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(NotFoundError)
    async def handle_not_found(request: Request, error: NotFoundError) -> Response:
        return build_error_response(request, 404, str(error), error.link)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        # The input is not echoed, since it can be megabytes long or binary.
        details = [(detail["loc"], detail["msg"]) for detail in error.errors()[:5]]
        if is_api_request(request):
            message = "; ".join(f"{'.'.join(map(str, path[1:] or path))}: {text}" for path, text in details)
            return build_error_response(request, 422, message.encode(errors="replace").decode())
        field_names = ", ".join(dict.fromkeys(f"“{path[1]}”" for path, _ in details if path[1:]))
        message = f"This address or form lacks a usable {field_names or 'value'}. Go back, and try again."
        return build_error_response(request, 422, message)

    @app.exception_handler(InvalidArgumentError)
    async def handle_invalid_argument(request: Request, error: Exception) -> Response:
        return build_error_response(request, 422, str(error))

    @app.exception_handler(exc.DBAPIError)
    async def handle_database_error(request: Request, error: exc.DBAPIError) -> Response:
        sqlstate, message = getattr(error.orig, "sqlstate", None) or "", str(error.orig).partition("\n")[0]
        if status := _STATUS_BY_SQLSTATE.get(sqlstate) or _STATUS_BY_SQLSTATE.get(sqlstate[:2]):
            return build_error_response(request, status, message)
        logging.getLogger("recsys").warning("%s", message)
        return build_error_response(request, 503, "The database is down or failed to answer. Try again.")

    @app.exception_handler(SchemaError)
    @app.exception_handler(exc.TimeoutError)
    async def handle_unavailable(request: Request, error: Exception) -> Response:
        message = str(error) if isinstance(error, SchemaError) else "The database is busy."
        return build_error_response(request, 503, message)
