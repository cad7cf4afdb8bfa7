"""Parses ISO 4217 currency codes, from a column of their own or from the symbol in an amount."""

import re
from collections.abc import Iterator

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.parsing.cells import BadCellError, parse_text
from recsys.ingest.sheet import Cell, Row

CURRENCY_PATTERN = r"[A-Z]{0,2}[$£€¥₹₩₽]|[A-Z]{3}|kr\.?|zł|Kč|Fr\."
_CURRENCY = re.compile(CURRENCY_PATTERN)
# Omits the symbols that several major currencies share: $, ¥, kr and Fr.
_CODES_BY_SYMBOL = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "zł": "PLN",
    "Kč": "CZK",
    "US$": "USD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "MX$": "MXN",
    "NT$": "TWD",
    "R$": "BRL",
    "JP¥": "JPY",
    "CN¥": "CNY",
}


def parse_currency(cell: Cell) -> str | None:
    """Returns the code for `cell`, which is a code in any letter case or a symbol. An ambiguous symbol gives None."""
    value = parse_text(cell)
    if value is None:
        return None
    if re.fullmatch("[A-Za-z]{3}", value):
        return value.upper()
    if not _CURRENCY.fullmatch(value):
        raise BadCellError("is not a three-letter currency code, such as EUR")
    return _CODES_BY_SYMBOL.get(value)


def extract_currency(cell: Cell) -> str | None:
    """Returns the code for the first unambiguous symbol or code in the amount `cell`, such as "€5" or "$5 USD"."""
    return next(filter(None, map(parse_currency, _CURRENCY.findall(parse_text(cell) or ""))), None)


def iter_rows_with_order_currency(mapping: Mapping) -> Iterator[Row]:
    """Returns the data rows of `mapping`, with each blank currency copied from the previous row of the same order."""
    rows, columns = mapping.iter_data_rows(), mapping.columns
    if "currency" in columns and "order_id" in columns:
        return _fill_forward(rows, columns["order_id"][0], columns["currency"][0])
    return rows


def _fill_forward(rows: Iterator[Row], order_index: int, currency_index: int) -> Iterator[Row]:
    max_index = max(order_index, currency_index)
    order_id: Cell = None
    currency: Cell = None
    for row_number, cells in rows:
        if len(cells) > max_index:
            if order_id and cells[order_index] == order_id and not cells[currency_index]:
                cells = [*cells[:currency_index], currency, *cells[currency_index + 1 :]]
            order_id, currency = cells[order_index], cells[currency_index]
        yield row_number, cells
