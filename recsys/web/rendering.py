"""Template rendering. The Content-Security-Policy allows no scripts, and no external resources except images."""

import re
from base64 import b64encode
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlencode
from zlib import crc32

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from recsys.formatting import (
    METRIC_LABELS,
    format_change,
    format_count,
    format_metric,
    format_money,
    format_relative_time,
)

_TEMPLATES = Path(__file__).with_name("templates")
# Inlined, because the sign-in page could not fetch a stylesheet without authentication.
_STYLESHEET = (_TEMPLATES / "style.css").read_text("utf-8")
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLESHEET.encode()).digest()).decode()}'; "
        "img-src https: http: data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_url(path: str, **parameters: object) -> str:
    """Appends the non-empty `parameters` to `path`. Ids go in the query string, since they may contain / or #."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "", [])}, doseq=True)
    return f"{path}?{query}" if query else path


def _is_http_url(url: str | None) -> bool:
    return bool(url and re.match(r"https?://", url, re.IGNORECASE))


def _get_initials(name: str) -> str:
    return ("".join(word[0] for word in name.split() if word[0].isalpha()) or name)[:2].upper()


def _expand_commands(text: str, command_prefix: str) -> str:
    return re.sub(r"\brecsys(?= (load|connect|rebuild|refresh|sync)\b)", lambda _: command_prefix, text)


def _format_date(timestamp: datetime | None) -> str:
    return f"{timestamp.day} {timestamp:%b %Y}" if timestamp else ""


_environment = Environment(
    loader=FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(build_url=build_url, stylesheet=_STYLESHEET, metric_labels=METRIC_LABELS, notice=None)
_environment.tests.update(http_url=_is_http_url)
_environment.filters.update(
    expand_commands=_expand_commands,
    format_change=format_change,
    format_count=format_count,
    format_date=_format_date,
    format_metric=format_metric,
    format_money=format_money,
    format_relative_time=format_relative_time,
    get_hue_index=lambda text: crc32(text.encode()) % 6,
    get_initials=_get_initials,
)


def render_page(request: Request, template_name: str, status: int = 200, /, **variables: object) -> HTMLResponse:
    """Renders `template_name`.html with `variables` and the variables that all pages use."""
    context = request.app.state.context
    html = _environment.get_template(f"{template_name}.html").render(
        variables,
        request=request,
        status_code=status,
        can_write=context.allow_writes,
        csrf_token=context.compute_secret("form"),
        command_prefix=context.command_prefix,
    )
    return HTMLResponse(html, status, _HEADERS)
