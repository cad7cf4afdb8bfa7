"""Derives an order line's outcome, signed quantity, price, amount, currency and refunded units."""

from typing import Any

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.layouts import normalize_heading
from recsys.ingest.parsing.cells import EVENT_KINDS
from recsys.ingest.parsing.layout_rules import RuleMatcher
from recsys.ingest.parsing.row_errors import SkippedRowError, require_fields
from recsys.ingest.parsing.statuses import STATUS_FIELDS, StatusClassifier
from recsys.ingest.report import SkipReason
from recsys.ingest.sheet import Record

_NON_PURCHASE_EVENTS = ("view", "cart", "wishlist", "dismiss", "other")


class PurchaseNormalizer:
    def __init__(self, mapping: Mapping, statuses: StatusClassifier, default_currency: str | None) -> None:
        self._default_currency = default_currency
        self._rules = RuleMatcher(mapping)
        self._statuses = statuses
        self._status_by_line = mapping.layout.status_by_line
        self._has_outcomes = bool(self._rules or mapping.columns.keys() & STATUS_FIELDS)
        self._has_refunds = bool(mapping.columns.keys() & {"refunded_quantity", "refunded_amount"})
        self.columns = [
            *("item_id", "quantity", "price", "amount", "currency"),
            *(field for field in ("product_id", "title", "category", "creator") if field in mapping.columns),
            *(["outcome"] if self._has_outcomes else []),
            *(["refunded_quantity"] if self._has_refunds else []),
        ]

    def normalize(self, line: Record) -> None:
        """Sets the derived fields of `line` in place, or raises SkippedRowError."""
        outcome = self._resolve_outcome(line) if self._has_outcomes else None
        if line["item_id"] == "":
            raise SkippedRowError(SkipReason.NO_ITEM)
        if line["item_id"] is None:
            if outcome in ("unpaid", "waiting"):
                raise SkippedRowError(SkipReason.UNPAID)
            require_fields(line, "item_id")
        quantity = line.get("quantity")
        if quantity is None:
            quantity = 1
        if outcome in ("cancelled", "voided") and quantity < 0:
            outcome = None  # A partial refund, which must not cancel the order.
        if not quantity and outcome in (None, "sold", "returned"):
            raise SkippedRowError(SkipReason.ZERO_QUANTITY)
        if outcome == "returned":
            # A line of type "refund" is only a return. A line with status "returned" also implies the original sale.
            is_from_status = quantity > 0 and "returned" not in self._rules.match_outcomes(line)
            quantity, outcome = -abs(quantity), outcome if is_from_status else None
        line["quantity"], line["outcome"] = quantity, outcome
        _fill_price_and_amount(line, quantity)
        line["currency"] = line.get("currency") or line.get("amount_currency") or self._default_currency
        if self._has_refunds:
            line["refunded_quantity"] = _compute_refunded_quantity(line, quantity)

    def _resolve_outcome(self, line: Record) -> str | None:
        rule_outcomes = self._rules.match_outcomes(line)
        if "no_item" in rule_outcomes:
            raise SkippedRowError(SkipReason.NO_ITEM)
        if EVENT_KINDS.get(normalize_heading(line.get("line_type"))) in _NON_PURCHASE_EVENTS:
            raise SkippedRowError(SkipReason.NON_PURCHASE_EVENT)
        outcome = self._statuses.classify_line(line, rule_outcomes)
        if not self._status_by_line:
            return None if outcome == "sold" else outcome
        # An explicit "sold" keeps this line when another line of its order is cancelled.
        return outcome or ("sold" if self._rules.can_evaluate(line, "cancelled") else None)


def _fill_price_and_amount(line: Record, quantity: Any) -> None:
    price, total, amount = line.get("price"), line.get("line_total"), line.get("amount")
    if total is None:
        total = amount if price is None else price * quantity
    if total is None:
        return
    if price is None and quantity:
        line["price"] = round(abs(total / quantity), 2)
    if amount is None:
        amount = total - abs(discount) if (discount := line.get("discount")) else total
    line["amount"] = -abs(amount) if quantity < 0 else amount


def _compute_refunded_quantity(line: Record, quantity: Any) -> Any:
    units = abs(line.get("refunded_quantity") or 0)
    is_fully_refunded = 0 < (line.get("amount") or 0) <= abs(line.get("refunded_amount") or 0)
    return (min(units, quantity) or (quantity if is_fully_refunded else None)) if quantity > 0 else None
