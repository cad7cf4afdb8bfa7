"""Opens files or a query, and maps the columns of each sheet."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from recsys.errors import RecsysError
from recsys.ingest.detection.mapping import Mapping, map_columns
from recsys.ingest.errors import UnrecognisedSheetError
from recsys.ingest.options import LoadOptions
from recsys.ingest.readers import read_file
from recsys.ingest.readers.query import read_query


@contextmanager
def open_mapped_files(names: list[str], options: LoadOptions, log: Callable[[str], None]) -> Iterator[list[Mapping]]:
    """Yields a mapping for each sheet of the files in `names` ("-" is stdin). Reports skipped sheets to `log`."""
    with ExitStack() as stack:
        yield [mapping for name in names for mapping in _map_file(*_ensure_regular_file(name, stack), options, log)]


@contextmanager
def open_mapped_query(conninfo: str, select: str, options: LoadOptions) -> Iterator[list[Mapping]]:
    """Yields the mapping for the result of `select` in the database at `conninfo`."""
    with read_query(conninfo, select) as sheet:
        yield [map_columns(sheet, options)]


def _ensure_regular_file(name: str, stack: ExitStack) -> tuple[Path, str]:
    """Returns a path and a display name. Copies a pipe to a temporary file, because detection rereads its input."""
    path, is_stdin = Path(name), name == "-"
    if not is_stdin:
        if path.is_file():
            return path, name
        if path.is_dir():
            raise RecsysError(f"{name} is a directory. Name the files in it.")
        if not path.exists():
            raise RecsysError(f"There is no file {name}.")
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="recsys-")), "input")
    with copy.open("wb") as target:
        shutil.copyfileobj(sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb")), target)
    return copy, "standard input" if is_stdin else name


def _map_file(path: Path, name: str, options: LoadOptions, log: Callable[[str], None]) -> list[Mapping]:
    """Skips a workbook's unrecognised sheets, such as notes, if at least one sheet is recognised."""
    mappings, unrecognised = [], []
    for sheet in read_file(path, name, options):
        try:
            mappings.append(map_columns(sheet, options))
        except UnrecognisedSheetError as error:
            unrecognised.append((sheet, error))
    if not mappings:
        raise unrecognised[0][1]
    for sheet, _ in unrecognised:
        log(f"Skipped {sheet.name}: its columns aren't recognised. To see why, name it with --sheet.")
    return mappings
