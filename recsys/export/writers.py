"""Writes an export as CSV, JSON Lines or Parquet."""

import io
import json
import sys
import tempfile
from collections.abc import Callable
from decimal import Decimal
from itertools import batched, chain
from pathlib import Path
from typing import IO

lazy import pyarrow
lazy from pyarrow import parquet

from recsys.errors import require_extra
from recsys.export.campaign import Export
from recsys.spreadsheet import write_csv

type Writer = Callable[[Export, IO[bytes]], None]


def _write_csv(export: Export, file: IO[bytes]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        write_csv(text, chain([export.columns], export.rows))
    finally:
        text.detach()


def _write_json_lines(export: Export, file: IO[bytes]) -> None:
    for row in export.rows:
        file.write(json.dumps(dict(zip(export.columns, row, strict=True)), default=float).encode() + b"\n")


@require_extra("parquet")
def _write_parquet(export: Export, file: IO[bytes]) -> None:
    types = {"text": pyarrow.string(), "integer": pyarrow.int32(), "text[]": pyarrow.list_(pyarrow.string())}
    schema = pyarrow.schema([(name, types.get(type_, pyarrow.float64())) for name, type_ in export.columns.items()])
    with parquet.ParquetWriter(file, schema) as writer:
        for rows in batched(export.rows, 500_000 // len(schema), strict=False):
            columns = [
                [float(value) if isinstance(value, Decimal) else value for value in column]
                for column in zip(*rows, strict=True)
            ]
            writer.write_batch(pyarrow.record_batch(columns, schema=schema))


WRITERS: dict[str, Writer] = {
    "csv": _write_csv,
    "json": _write_json_lines,
    "jsonl": _write_json_lines,
    "parquet": _write_parquet,
}


def write_file(export: Export, path: Path | None, writer: Writer) -> None:
    """Writes `export` with `writer`, replacing `path` atomically. If `path` is None, writes to standard output."""
    if path is None:
        writer(export, sys.stdout.buffer)
    elif path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as stream:
            writer(export, stream)
    else:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".recsys-") as directory:
            temporary_path = Path(directory, "export")
            temporary_path.touch(0o600)  # The file contains personal data.
            with temporary_path.open("wb") as file:
                writer(export, file)
            temporary_path.replace(path.resolve())
