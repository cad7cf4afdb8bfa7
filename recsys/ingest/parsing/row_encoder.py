"""Parses a subset of a row's cells and encodes them as CSV for COPY, with a cache."""

import json
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from recsys.ingest.parsing.cells import BadCellError
from recsys.ingest.parsing.fields import TIME_FIELDS, FieldParser
from recsys.ingest.parsing.row_errors import BadFieldError
from recsys.ingest.sheet import Cell, Record


class RowEncoder(dict[Any, str]):
    """`encoder[encoder.select_cells(row)]` is the CSV text of `columns`, each preceded by a comma.

    A cache miss applies `parsers` and then `normalize`. The cache is cleared when it exceeds `cache_characters`.
    """

    def __init__(
        self,
        parsers: dict[str, FieldParser],
        normalize: Callable[[Record], None],
        columns: list[str],
        cache_characters: int = 8_000_000,
    ) -> None:
        selected = sorted({index for indexes, _ in parsers.values() for index in indexes})
        # A single index is repeated, because itemgetter returns a tuple only for two or more.
        self.select_cells: Callable[[Sequence[Cell]], Any] = (
            itemgetter(*selected * (2 if len(selected) == 1 else 1)) if selected else lambda _: ()
        )
        self._columns = columns
        self._normalize = normalize
        self._max_size, self._size = cache_characters, 0
        self._parsers = [
            (field, "happened_at" if field in TIME_FIELDS else field, itemgetter(*map(selected.index, indexes)), parse)
            for field, (indexes, parse) in parsers.items()
        ]

    def parse_record(self, selected_cells: Sequence[Cell]) -> Record:
        """Returns the parsed and normalized record for `selected_cells`, bypassing the cache."""
        record = {}
        for field, key, get_cells, parse in self._parsers:
            try:
                record[key] = parse(get_cells(selected_cells))
            except BadCellError as error:
                raise BadFieldError(field, str(error)) from None
        self._normalize(record)
        return record

    def __missing__(self, selected_cells: Sequence[Cell]) -> str:
        text = ""
        for value in map(self.parse_record(selected_cells).get, self._columns):
            if value is None:
                text += ","
            elif type(value) is str:
                text += ',"' + value.replace('"', '""') + '"'
            elif type(value) is list:
                text += ',"' + json.dumps(value).replace('"', '""') + '"'
            else:
                text += "," + str(value)
        self._size += len(text) + 30
        if self._size > self._max_size:
            self.clear()
            self._size = 0
        self[selected_cells] = text
        return text
