"""Selects a file's reader by its magic number. The file extension is ignored."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from recsys.errors import RecsysError
from recsys.ingest.options import LoadOptions
from recsys.ingest.readers.parquet import read_parquet
from recsys.ingest.readers.text import read_text
from recsys.ingest.readers.workbook import read_workbook
from recsys.ingest.sheet import Opener, Row, Sheet

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Zip (xlsx, ods) and OLE2 (xls).
_GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


def read_file(path: Path, name: str, options: LoadOptions) -> list[Sheet]:
    """Returns the sheets of the file at `path`, which may be gzipped. Messages refer to it as `name`."""
    opener = cast(Opener, partial(path.open, "rb"))
    try:
        if is_gzipped := _read_magic_number(opener).startswith(_GZIP):
            opener = cast(Opener, partial(gzip.open, path))
        magic = _read_magic_number(opener)
        if magic in _WORKBOOKS:
            return read_workbook(opener, name, options.sheet)
        sheet = read_parquet(opener, name) if magic == _PARQUET else read_text(opener, name, options.encoding)
    except _GZIP_ERRORS as error:
        raise _make_gzip_error(name, error) from None
    return [replace(sheet, rows=partial(_iter_gzipped_rows, sheet)) if is_gzipped else sheet]


def _read_magic_number(opener: Opener) -> bytes:
    with opener() as file:
        return file.read(4)


def _iter_gzipped_rows(sheet: Sheet) -> Iterator[Row]:
    try:
        yield from sheet.rows()
    except _GZIP_ERRORS as error:
        raise _make_gzip_error(sheet.name, error) from None


def _make_gzip_error(name: str, error: Exception) -> RecsysError:
    return RecsysError(f"{name} is a damaged or incomplete gzip file ({error}). Download it again.")
