"""Decodes a text file into lines, and passes them to the delimited or the JSON Lines reader."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import islice

import chardet

from recsys.errors import RecsysError
from recsys.ingest.readers.delimited import read_delimited
from recsys.ingest.readers.json_lines import read_json_lines
from recsys.ingest.sheet import HEADER_SEARCH_ROWS, MAX_ROW_CHARACTERS, Opener, Sheet

# The encodings that spreadsheets write. A few accented letters can't distinguish between more candidates:
# with cp1250 included, "Crème" is decoded as "Crčme".
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932"]
_MAX_DETECTED_BYTES = 128_000_000  # About a million order lines. Detection briefly needs twice this much memory.
_MAX_HEAD_LINE_CHARACTERS = 100_000


def read_text(opener: Opener, name: str, encoding: str | None) -> Sheet:
    """Returns the file of `opener` as a sheet called `name`. Detects the encoding if `encoding` is None."""
    encoding = encoding or _detect_encoding(opener, name)
    iter_lines = partial(_iter_lines, opener, name, encoding)
    head = [line[:_MAX_HEAD_LINE_CHARACTERS] for line in islice(iter_lines(), 2 * HEADER_SEARCH_ROWS) if line.strip()]
    if not head:
        raise RecsysError(f"{name} is empty.")
    if head[0].lstrip().startswith(("{", "[{")) or head[0].strip() == "[":
        return read_json_lines(iter_lines, name)
    return read_delimited(iter_lines, head, name, encoding)


def _detect_encoding(opener: Opener, name: str) -> str:
    """chardet checks validity on all the bytes it gets, but ranks legacy code pages on only the first 256 KiB."""
    with opener() as file:
        result = chardet.detect(
            file.read(_MAX_DETECTED_BYTES), max_bytes=_MAX_DETECTED_BYTES, include_encodings=_ENCODINGS
        )
    if result["encoding"] is None:
        raise RecsysError(f"{name} is not CSV, Excel, Parquet or JSON Lines. If it is text, give its --encoding.")
    # UTF-8 is a superset of ASCII, and the file may continue beyond _MAX_DETECTED_BYTES.
    return "utf-8" if result["encoding"] == "ascii" else result["encoding"]


def _iter_lines(opener: Opener, name: str, encoding: str) -> Iterator[str]:
    # surrogateescape defers invalid bytes to the cell parser, whose error names their line and column.
    with io.TextIOWrapper(opener(), encoding, errors="surrogateescape", newline="") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS), ""), 1):
                if len(line) == MAX_ROW_CHARACTERS:
                    raise RecsysError(f"{name}, line {number}: over the limit of {MAX_ROW_CHARACTERS:,} characters.")
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise RecsysError(f"{name} is not {encoding} text throughout ({error}). Give its --encoding.") from None
