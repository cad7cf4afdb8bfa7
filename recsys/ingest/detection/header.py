"""Finds a sheet's header row, and looks up columns by heading."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from recsys.ingest.errors import MappingError, UnrecognisedSheetError, format_cells, format_choices, format_flag
from recsys.ingest.layouts import count_known_headings, normalize_heading
from recsys.ingest.options import LoadOptions
from recsys.ingest.sheet import HEADER_SEARCH_ROWS, Row, Sheet, format_cell

type Columns = dict[str, list[int]]  # Field to column indexes. An empty list means that the field is disabled.

_MAX_SAMPLE_ROWS = 500
_MAX_SAMPLE_CELLS = 100_000
_ITEM_ID_HEADINGS = {"itemid", "productid", "sku"}


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    names: list[str]
    data_offset: int  # The number of rows before the first data row; 0 if the sheet has no header.

    def find_columns(self, names: list[str]) -> list[int]:
        """Returns the indexes of the columns whose normalized heading is in `names`, in the order of `names`."""
        indexes = (index for name in names for index in self._indexes_by_name.get(normalize_heading(name), []))
        return list(dict.fromkeys(indexes))

    def find_unused_columns(self, columns: Columns) -> list[int]:
        """Returns the indexes that no field in `columns` uses."""
        used = {index for indexes in columns.values() for index in indexes}
        return [index for index in range(len(self.names)) if index not in used]

    def resolve_override(self, field: str, name: str) -> list[int]:
        """Returns the indexes for `--columns field=name`, where `name` is a heading, a 1-based number or empty."""
        if not name:
            return []
        indexes = [index for index, heading in enumerate(self.names) if heading == name] or self.find_columns([name])
        if not indexes and name.isdigit() and 1 <= int(name) <= len(self.names):
            return [int(name) - 1]
        if len(indexes) > 1:
            raise MappingError(
                f'{self.sheet.name} has several columns "{name}". Give a number: --columns {field}={indexes[0] + 1}'
            )
        if not indexes:
            raise UnrecognisedSheetError(
                f'{self.sheet.name} has no column "{name}" for {field}. It has: {format_cells(self.names)}'
            )
        return indexes

    def format_override(self, field: str, index: int) -> str:
        """Returns the --columns flag that maps `field` to the column at `index`."""
        name = self.names[index]
        is_unambiguous = self.names.count(name) == 1 and "=" not in name and name.isprintable()
        return format_flag("--columns", f"{field}={name if is_unambiguous else index + 1}")

    @cached_property
    def samples(self) -> list[list[str]]:
        """For each column, the non-blank values in the first data rows."""
        samples: list[list[str]] = [[] for _ in self.names]
        row_count = min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(self.names))
        for _, cells in islice(self.sheet.rows(), self.data_offset, self.data_offset + row_count):
            for sample, name, cell in zip(samples, self.names, map(format_cell, cells), strict=False):
                if cell not in ("", name):
                    sample.append(cell[:200])
        return samples

    @cached_property
    def _indexes_by_name(self) -> dict[str, list[int]]:
        indexes: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indexes.setdefault(normalize_heading(name), []).append(index)
        return indexes


def find_header(sheet: Sheet, options: LoadOptions) -> Header:
    """Selects the row near the top of `sheet` with the most headings that a layout or `options.columns` names."""
    head = list(islice(sheet.rows(), HEADER_SEARCH_ROWS))
    override_names = {normalize_heading(name) for name in options.columns.values() if not name.isdigit()} - {""}

    def score_row(row: Row) -> int:
        return count_known_headings(row[1]) + 2 * len(override_names.intersection(map(normalize_heading, row[1])))

    # Formats with a schema, such as Parquet, yield their header as row 0.
    best_row = head[0] if head and head[0][0] == 0 else max(head, key=score_row, default=(0, []))
    row_number, headings = best_row
    # On the first row, an item id heading alone is sufficient.
    has_item_id = head[:1] == [best_row] and _ITEM_ID_HEADINGS.intersection(map(normalize_heading, headings))
    if headings and (row_number == 0 or score_row(best_row) > 1 or has_item_id):
        names = [format_cell(cell) or f"column {number}" for number, cell in enumerate(headings, 1)]
        return Header(sheet, names, head.index(best_row) + 1)
    if head and options.columns and not override_names:
        return Header(sheet, [f"column {index + 1}" for index in range(max(len(cells) for _, cells in head))], 0)

    nonblank_rows = [cells for _, row in head if (cells := [cell for cell in map(format_cell, row) if cell])]
    choices = {
        "that is its header": "--columns customer_id=NAME,item_id=NAME",
        "it has none, and these are its columns in order": "--columns customer_id,item_id,purchased_at",
    }
    if len(set(map(len, nonblank_rows))) > 1:
        choices = {"it has one basket per line": "--baskets"} | choices
    first_row = format_cells(nonblank_rows[0] if nonblank_rows else [])
    problem = f"{sheet.name} has no recognised header. It starts: {first_row}"
    raise UnrecognisedSheetError(format_choices(problem, choices))
