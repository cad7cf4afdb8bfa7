"""Resolves a row's customer id, with guest placeholders removed and the email or phone as a fallback."""

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.options import Kind, LoadOptions
from recsys.ingest.parsing.cells import is_guest_placeholder
from recsys.ingest.parsing.row_errors import SkippedRowError, require_fields
from recsys.ingest.report import SkipReason
from recsys.ingest.sheet import Record


class CustomerNormalizer:
    def __init__(self, mapping: Mapping, options: LoadOptions) -> None:
        self.placeholders: set[str] = set()
        self._kind = mapping.layout.kind
        self._source = options.source
        overrides = dict.fromkeys(options.guests, True) | dict.fromkeys(options.customers, False)
        self._guest_overrides = overrides | {key.lower(): value for key, value in overrides.items() if "@" in key}
        self.columns = [] if self._kind is Kind.ITEMS else ["customer_id", "happened_at"]
        if self._kind is Kind.PURCHASES:
            self.columns += ["order_id", "former_customer_id", *(["phone"] if "phone" in mapping.columns else [])]
            self.columns += ["source"] if self._source or "source" in mapping.columns else []

    def normalize(self, record: Record) -> None:
        """Updates `record` in place. `former_customer_id` is what an earlier load may have stored; "" is a guest."""
        customer_id = record.get("customer_id")
        if customer_id and self._is_guest(customer_id):
            self.placeholders.add(customer_id)
            if self._kind is not Kind.PURCHASES:
                raise SkippedRowError(SkipReason.GUEST)
            record["former_customer_id"] = record.get("former_customer_id") or customer_id
            customer_id = record["customer_id"] = None
        if self._kind in (Kind.RATINGS, Kind.EVENTS):
            require_fields(record, "customer_id")
        if self._kind is not Kind.PURCHASES:
            return

        record["source"] = self._source or record.get("source") or ""
        if customer_id is None and (email := record.get("email")) and not self._is_guest(email):
            record["customer_id"] = email
        if record.get("customer_id"):
            record["phone"] = None
        if customer_id and record.get("former_customer_id") == customer_id:
            record["former_customer_id"] = None
        elif customer_id is None and (record.get("customer_id") or record.get("phone")):
            record["former_customer_id"] = record.get("former_customer_id") or ""

    def _is_guest(self, customer_id: str) -> bool:
        override = self._guest_overrides.get(customer_id.lower() if "@" in customer_id else customer_id)
        if override is not None:
            return override
        if customer_id.isdigit() or customer_id == "-1":
            # 0 and -1 are placeholders only in purchases: rating data sets often number their users from 0.
            return self._kind is Kind.PURCHASES and customer_id.strip("0") in ("", "-1")
        return is_guest_placeholder(customer_id)
