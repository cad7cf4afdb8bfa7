"""Reads Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from recsys.errors import RecsysError
from recsys.ingest.sheet import Cell, Opener, Row, Sheet

# calamine holds a whole sheet in memory. An order export of a million rows unpacks to about half of this.
MAX_UNPACKED_BYTES = 2_000_000_000


def read_workbook(opener: Opener, name: str, sheet_name: str | None) -> list[Sheet]:
    """Returns the sheet called `sheet_name` from the file of `opener`, or by default every visible, non-empty sheet."""
    try:
        with opener() as file:
            _check_unpacked_size(file, name)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        if sheet_name and sheet_name not in book.sheet_names:
            raise RecsysError(f'{name} has no sheet "{sheet_name}". It has: {", ".join(book.sheet_names)}.')
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        titles = [sheet_name] if sheet_name else visible
        tabs = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise RecsysError(
            f"{name} can't be read as a workbook ({error}). If it is a zip archive, unpack it first."
        ) from None

    sheets = [Sheet(f'{name}, sheet "{tab.name}"', partial(_iter_rows, tab)) for tab in tabs if tab.height]
    if not sheets:
        raise RecsysError(f"{name} is empty.")
    return sheets


def _check_unpacked_size(file: IO[bytes], name: str) -> None:
    if zipfile.is_zipfile(file) and sum(p.file_size for p in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
        raise RecsysError(f"{name} unpacks to over the limit of 2 GB for a workbook. Save it as CSV.")


def _iter_rows(tab: CalamineSheet) -> Iterator[Row]:
    """Returns error cells as text, such as #REF!. Without preserve_errors, calamine returns them as blanks."""
    rows: Iterator[Sequence[Cell]] = tab.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows, 1):
        yield number, [cell.value if isinstance(cell, CellError) else cell for cell in cells]
