"""Reads the ids of a campaign's customers from a query or a file."""

from collections.abc import Iterator
from pathlib import Path

from recsys.database import connect, fetch_rows
from recsys.errors import RecsysError
from recsys.ingest.layouts import get_heading_synonyms, normalize_heading
from recsys.ingest.options import LoadOptions
from recsys.ingest.parsing.cells import BadCellError, is_guest_placeholder, parse_identifier
from recsys.ingest.readers import read_file
from recsys.ingest.readers.query import read_query
from recsys.ingest.sheet import Row, format_cell
from recsys.resources import load_queries

query = load_queries(__file__)


def query_customer_ids(conninfo: str, select: str | None) -> Iterator[str]:
    """Yields the distinct ids in the first column of `select`, or every customer's id if `select` is None."""
    subquery = (select or query("list_all_customer_ids")).strip().removesuffix(";")
    # The newline ends a trailing "--" comment in the subquery.
    with read_query(conninfo, query("list_distinct_ids").replace("%(subquery)s", f"{subquery}\n")) as sheet:
        yield from (str(cells[0]) for row_number, cells in sheet.rows() if row_number)


def read_customer_ids(conninfo: str, path: Path) -> list[str]:
    """Returns the distinct, normalized ids in the customer column of the file at `path`, or in its only column."""
    sheet = read_file(path, str(path), LoadOptions())[0]
    column_index, rows = _find_id_column(path, (row for row in sheet.rows() if any(map(format_cell, row[1]))))
    ids = []
    for row_number, cells in rows:
        try:
            customer_id = parse_identifier(cells[column_index]) if column_index < len(cells) else None
        except BadCellError as error:
            raise RecsysError(f'{path}, {sheet.unit} {row_number}: "{cells[column_index]}" {error}.') from None
        if customer_id and not is_guest_placeholder(customer_id):
            ids.append(customer_id)
    with connect(conninfo) as connection:
        return [row.id for row in fetch_rows(connection, query("normalize_ids"), ids=list(dict.fromkeys(ids)))]


def _find_id_column(path: Path, rows: Iterator[Row]) -> tuple[int, Iterator[Row]]:
    """Returns the index of the id column and the data rows. A file with one column needs no header."""
    id_headings = [*(name for tier in get_heading_synonyms("customer_id") for name in tier), "id"]
    scanned_rows = []
    for row in rows:
        headings = [normalize_heading(cell) for cell in row[1]]
        if indexes := [headings.index(name) for name in id_headings if name in headings]:
            return indexes[0], rows
        scanned_rows.append(row)
    if any(any(map(format_cell, cells[1:])) for _, cells in scanned_rows):
        raise RecsysError(f"{path} has several columns, and none is named customer_id or email.")
    return 0, iter(scanned_rows)
