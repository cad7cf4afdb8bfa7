"""Reads Parquet with pyarrow, an optional dependency."""

from collections.abc import Iterator, Sequence
from typing import Any

lazy import pyarrow as arrow
lazy from pyarrow import parquet

from recsys.errors import RecsysError, require_extra
from recsys.ingest.sheet import Cell, Opener, Sheet, to_cell


def read_parquet(opener: Opener, name: str) -> Sheet:
    """Returns the file of `opener` as a sheet called `name`, streamed in batches."""
    with require_extra("parquet"):
        _ = arrow, parquet  # Resolves the lazy imports now: the generator below runs later.

    def to_cells(column: Any) -> list[Cell]:
        if arrow.types.is_timestamp(column.type):  # datetime has only microsecond precision.
            column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
        values: list[Cell] = column.to_pylist()
        return list(map(to_cell, values)) if arrow.types.is_nested(column.type) else values

    def iter_header_and_rows() -> Iterator[Sequence[Cell]]:
        try:
            with opener() as file:
                table = parquet.ParquetFile(file)
                yield table.schema_arrow.names
                for batch in table.iter_batches(10_000):
                    yield from zip(*map(to_cells, batch.columns), strict=True)
        except (arrow.ArrowException, OSError) as error:
            raise RecsysError(f"{name} is a damaged or incomplete Parquet file ({error}).") from None

    return Sheet(name, lambda: enumerate(iter_header_and_rows()))
