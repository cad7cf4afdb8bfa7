"""Periodic progress messages for a long load."""

import threading
import time
from collections.abc import Callable
from typing import Self

INTERVAL_SECONDS = 10.0


class ProgressReporter:
    """A context manager whose background thread passes the current `activity` to `log` every INTERVAL_SECONDS."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self.activity = "starting"
        self.log = log
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._log_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def _log_until_stopped(self) -> None:
        started_at = time.monotonic()
        while not self._stopped.wait(INTERVAL_SECONDS):
            self.log(f"{time.monotonic() - started_at:.0f} s: {self.activity}")
