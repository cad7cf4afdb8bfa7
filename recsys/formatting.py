"""Formats numbers and times for the command line and the web pages."""

from datetime import datetime, timedelta
from decimal import Decimal

lazy import humanize

METRIC_LABELS = {"click_through": "Click-through", "conversion": "Conversion", "revenue": "Revenue per customer"}


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_relative_time(timestamp: datetime | None) -> str:
    """Returns text such as "3 days ago", or "never" if `timestamp` is None."""
    if timestamp is None:
        return "never"
    age = max(datetime.now(timestamp.tzinfo) - timestamp, timedelta())  # The server's clock may be ahead.
    return f"{humanize.naturaldelta(age, months=False)} ago"


def format_metric(value: float | None, metric: str) -> str:
    return "missing" if value is None else f"{value:,.2f}" if metric == "revenue" else f"{value:.2%}"


def format_money(amount: Decimal | float | None, currency: str | None) -> str:
    """Returns text such as "1,500.00 JPY", for a report with several currencies."""
    return f"{'missing' if amount is None else format(amount, ',.2f')} {currency or '(no currency)'}"


def format_change(relative_change: float | None) -> str:
    return "" if relative_change is None else f"{max(relative_change, -1):+.1%}"
