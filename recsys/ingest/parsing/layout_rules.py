"""Evaluates a layout's `rules`, which assign outcomes such as "cancelled" or "unavailable" to a record."""

import re

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.sheet import Record


class RuleMatcher:
    def __init__(self, mapping: Mapping) -> None:
        self._cases = [
            (outcome, conditions)
            for outcome, cases in mapping.layout.rules.items()
            for case in cases
            if (conditions := _compile_conditions(case, mapping))
        ]

    def __bool__(self) -> bool:
        return bool(self._cases)

    def match_outcomes(self, record: Record) -> list[str]:
        """Returns the outcome of each case whose conditions all hold for `record`."""
        return [
            outcome
            for outcome, conditions in self._cases
            if all(pattern.fullmatch(_to_text(record.get(field))) for field, pattern in conditions)
        ]

    def can_evaluate(self, record: Record, outcome: str) -> bool:
        """Whether `record` has a value in any field that the cases for `outcome` test."""
        fields = (field for name, conditions in self._cases if name == outcome for field, _ in conditions)
        return any(record.get(field) is not None for field in fields)


def _compile_conditions(case: dict[str, str], mapping: Mapping) -> list[tuple[str, re.Pattern[str]]]:
    """Returns (field, pattern) pairs, or an empty list if `case` needs a column that `mapping` lacks."""
    conditions = []
    for name, pattern in case.items():
        field = name.removesuffix("?")
        if field in mapping.columns:
            conditions.append((field, re.compile(pattern, re.IGNORECASE | re.DOTALL)))
        elif not name.endswith("?") and not re.fullmatch(pattern, ""):
            return []
    return conditions


def _to_text(value: object) -> str:
    return "" if value is None else str(value)
