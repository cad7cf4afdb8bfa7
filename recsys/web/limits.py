"""Limits on a request's size and duration."""

import asyncio

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsys.web.error_handlers import build_error_response

MAX_BODY_BYTES = 10_000_000
MAX_URL_BYTES = 100_000  # Fits 1,000 UUIDs in `item_ids` and 1,000 in `exclude`.
MAX_HEADER_BYTES = 10 * MAX_URL_BYTES  # Above this, uvicorn rejects the request with its own generic error.


class LimitsMiddleware:
    """Responds with 414 to a long URL, 413 to a large body, and 503 after `timeout` seconds."""

    def __init__(self, app: ASGIApp, timeout: float) -> None:
        self._app, self._timeout = app, timeout
        self._cancelled_tasks: set[asyncio.Future[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)

        async def send_error(status: int, message: str) -> None:
            await build_error_response(request, status, message)(scope, receive, send)

        if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
            return await send_error(414, f"A URL may have at most {MAX_URL_BYTES:,} bytes. Send fewer ids.")
        try:
            body = await _read_body(request)
        except ClientDisconnect:
            return None
        if body is None:
            return await send_error(413, f"A body may have at most {MAX_BODY_BYTES:,} bytes. Send smaller batches.")

        messages: list[Message] = []

        async def receive_body() -> Message:
            return {"type": "http.request", "body": body}

        async def collect_message(message: Message) -> None:
            messages.append(message)

        # asyncio.wait_for would also await the cancellation, which blocks while the database server is hung.
        task = asyncio.ensure_future(self._app(scope, receive_body, collect_message))
        await asyncio.wait([task], timeout=self._timeout)
        if not task.done():
            task.cancel()
            self._cancelled_tasks.add(task)  # The event loop keeps only weak references to tasks.
            task.add_done_callback(self._cancelled_tasks.discard)
            return await send_error(503, f"The database didn't answer within {self._timeout:g} s. Try again.")
        task.result()
        for message in messages:
            await send(message)
        return None


async def _read_body(request: Request) -> bytes | None:
    """Returns None if the body exceeds MAX_BODY_BYTES."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)
