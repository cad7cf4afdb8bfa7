"""The CSV file of rows that --skip-bad-rows rejected. It keeps the sheet's columns, so it can be fixed and loaded."""

import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TextIO

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.sheet import Cell
from recsys.spreadsheet import write_csv


class RejectsWriter:
    def __init__(self, mapping: Mapping) -> None:
        self.path: Path | None = None
        self._mapping = mapping
        self._file: TextIO | None = None

    def write_row(self, row_number: int, cells: Sequence[Cell], reason: str) -> None:
        """Appends `row_number`, `reason` and `cells`. The first call creates the file in the working directory."""
        if self._file is None:
            self._file = self._create_file()
            write_csv(self._file, [[f"rejected_{self._mapping.sheet.unit}", "rejected_because", *self._mapping.header]])
        write_csv(self._file, [[row_number, reason, *cells]])

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _create_file(self) -> TextIO:
        stem = re.sub(r"[^\w-]+", "_", Path(self._mapping.sheet.name).name.partition(".")[0])
        paths = (Path(f"{stem}.rejects{f'-{number}' if number > 1 else ''}.csv") for number in count(1))
        self.path = next(path for path in paths if not os.path.lexists(path))
        # Mode 0600, because rejected rows include unmapped columns such as names and addresses.
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        return os.fdopen(descriptor, "w", encoding="utf-8", errors="surrogateescape", newline="")
