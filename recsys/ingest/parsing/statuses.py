"""Classifies order statuses into outcomes, such as "sold" and "cancelled". An unknown status fails the load."""

import re
from collections.abc import Sequence

from recsys.errors import RecsysError
from recsys.ingest.errors import MappingError, format_choices, format_flag
from recsys.ingest.layouts import Layout, load_plain_config, normalize_words
from recsys.ingest.options import LoadOptions
from recsys.ingest.report import Report
from recsys.ingest.sheet import Record

STATUS_FIELDS = ("status", "payment_status", "line_status")
_OUTCOMES_BY_PRECEDENCE = ("cancelled", "voided", "unpaid", "returned", "sold", "waiting")
_MAX_STATUSES = 200


def get_default_outcome(status: str) -> str | None:
    """Returns the outcome that plain.toml defines for `status`, if any."""
    return _match_outcome(load_plain_config()["statuses"], status)


class StatusClassifier:
    """Classifies by --sold and --not-sold in `options`, then by `layout`, then by plain.toml. Counts into `report`."""

    def __init__(self, layout: Layout, options: LoadOptions, report: Report) -> None:
        self._layout_patterns = layout.statuses
        self._overrides = {_normalize_status(status): "sold" for status in options.sold}
        self._overrides |= {_normalize_status(status): "unpaid" for status in options.not_sold}
        self._report = report
        self._cache: dict[str, str | None] = {}
        self._statuses_on_sold_lines: set[str | None] = set()

    def classify_line(self, line: Record, rule_outcomes: Sequence[str] = ()) -> str | None:
        """Returns the outcome with the highest precedence among the statuses of `line` and `rule_outcomes`."""
        by_field = {field: self._classify_status(line[field]) for field in STATUS_FIELDS if line.get(field)}
        outcomes = {*rule_outcomes, *by_field.values()}
        # A pending order that is paid is a sale. A confirmed order whose payment is pending is not.
        if "waiting" in rule_outcomes or by_field.get("payment_status") == "waiting":
            outcomes.discard("sold")
        return next((outcome for outcome in _OUTCOMES_BY_PRECEDENCE if outcome in outcomes), None)

    def count_lines(self, statuses: Record, line_count: int) -> None:
        """Adds `line_count` lines that have `statuses`, a status for each field, to the report."""
        self._report.statuses.update(dict.fromkeys(filter(None, statuses.values()), line_count))
        if self.classify_line(statuses) == "sold":
            self._statuses_on_sold_lines.update(statuses.values())
        if len(self._report.statuses) > _MAX_STATUSES:
            raise MappingError(
                f"{self._report.name} has over {_MAX_STATUSES} different statuses, so that column is something else. "
                "Leave it out with --columns status="
            )

    def finish_report(self) -> None:
        """Raises if a counted status is unknown. Otherwise sets the report's `unsold_statuses`."""
        report = self._report
        unknown = {
            status: count for status, count in report.statuses.most_common() if not self._classify_status(status)
        }
        if unknown:
            values = ", ".join(f'"{status}" ({count:,})' for status, count in unknown.items())
            choices = {
                "they are sales": format_flag("--sold", *unknown),
                "they are not": format_flag("--not-sold", *unknown),
            }
            problem = f"{report.name} has statuses that may or may not be sales: {values}. Give each its flag."
            raise RecsysError(format_choices(problem, choices))
        report.unsold_statuses = [
            status
            for status in report.statuses
            if self._classify_status(status) != "sold" and status not in self._statuses_on_sold_lines
        ]

    def _classify_status(self, status: str) -> str | None:
        if status not in self._cache:
            outcome = self._overrides.get(_normalize_status(status)) or _match_outcome(self._layout_patterns, status)
            self._cache[status] = outcome or get_default_outcome(status)
        return self._cache[status]


def _normalize_status(status: str) -> str:
    return normalize_words(status.casefold()) or status


def _match_outcome(patterns: dict[str, str], status: str) -> str | None:
    words = normalize_words(status).removeprefix("wc ")  # WooCommerce writes "wc-processing".
    return next((outcome for outcome, pattern in patterns.items() if re.fullmatch(pattern, words, re.VERBOSE)), None)
