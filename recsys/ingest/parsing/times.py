"""Parses dates and times in common formats. Never guesses the order of day and month."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import cache, cached_property, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from recsys.errors import RecsysError
from recsys.ingest.layouts import Layout
from recsys.ingest.options import LoadOptions
from recsys.ingest.parsing.cells import BadCellError, parse_text
from recsys.ingest.sheet import Cell

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?) ?([/.-]) ?(\d\d?) ?\2 ?(?:\d{4}|\d\d)(?!\d)")
_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_PLAIN_NUMBER = re.compile(r"\d+([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UTC_OFFSETS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_UTC_OFFSETS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}


class TimeParser:
    """Parses one column. Infers the day-month order from `iter_cells`, and names `location` in errors."""

    def __init__(
        self, options: LoadOptions, layout: Layout, location: str, iter_cells: Callable[[], Iterable[Cell]]
    ) -> None:
        self._default_zone = options.timezone
        self._date_format = options.date_format
        self._layout = layout
        self._location = location
        self._iter_cells = iter_cells

    def parse(self, day: Cell, time_of_day: Cell = None, time_zone: Cell = None) -> datetime | None:
        """Returns an aware datetime, or None for a blank `day`. The other cells supply parts that `day` lacks."""
        if type(day) is str and day[4:5] == "-" and not (time_of_day or self._date_format):
            try:  # noqa: SIM105 - Fast path for ISO 8601, where suppress() is too slow.
                day = datetime.fromisoformat(day)
            except ValueError:
                pass
        if isinstance(day, datetime) and not time_of_day:
            timestamp = day
        elif value := parse_text(day):
            try:
                timestamp = self._parse_string(value)
                if ":" in (time_text := parse_text(time_of_day) or "") and timestamp.time() == time.min:
                    timestamp = self._parse_string(f"{timestamp.date()} {time_text}")
            except ValueError, OverflowError:
                raise BadCellError("is not a date" + self._format_hint(value)) from None
        else:
            return None
        if not 1900 <= timestamp.year <= 2200:
            raise BadCellError("is not a date between 1900 and 2200")
        if timestamp.tzinfo:
            return timestamp
        name = parse_text(time_zone) if time_zone else None
        zone = _find_time_zone(self._layout.time_zones.get(name, name)) if name else self._default_zone
        return timestamp.replace(tzinfo=zone)

    def _parse_string(self, value: str) -> datetime:
        if self._date_format and "%" in self._date_format:
            with suppress(ValueError, re.error):
                return datetime.strptime(value, self._date_format)
        if _PLAIN_NUMBER.fullmatch(value):
            return self._parse_number(value)
        with suppress(ValueError):
            return datetime.fromisoformat(value)
        day_first = False
        if (numeric := _DAY_AND_MONTH.search(value)) and int(numeric[1]) != int(numeric[3]):
            day_first = self._infer_day_first(value, separator=numeric[2])
            if int(numeric[3 if day_first else 1]) > 12 or int(numeric[1]) > 31:
                raise ValueError
        # dateutil is slow. Truncating the value to the hour lets all times in that hour share one cached call.
        minutes = _MINUTES.search(value)
        offset = timedelta(minutes=int(minutes[1]), seconds=float(minutes[2] or 0)) if minutes else timedelta()
        return _parse_with_dateutil(_MINUTES.sub(":00", value, count=1), day_first) + offset

    def _parse_number(self, value: str) -> datetime:
        number = float(value.replace(",", "."))
        if self._date_format == "unix" or 1e8 <= number < 1e10:
            return _UNIX_EPOCH + timedelta(seconds=number)
        if 1e11 <= number < 1e13:
            return _UNIX_EPOCH + timedelta(milliseconds=number)
        if 20_000 <= number < 80_000:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
        if len(value) in (8, 14):
            return datetime.strptime(value.ljust(14, "0"), "%Y%m%d%H%M%S")
        raise ValueError

    def _infer_day_first(self, value: str, separator: str) -> bool:
        if self._column_is_day_first is not None:
            return self._column_is_day_first
        for date_format in self._layout.date_formats:
            with suppress(ValueError):
                datetime.strptime(value, date_format)
                return _is_day_first(date_format)
        if separator == ".":  # No country writes month.day.year.
            return True
        raise RecsysError(
            f'{self._location}: day and month can\'t be told apart in "{value}", or in any other date of the file. '
            "Say which comes first with --date-format dmy or --date-format mdy."
        )

    @cached_property
    def _column_is_day_first(self) -> bool | None:
        """From --date-format, else from the column's first unambiguous date. None if there is neither."""
        if self._date_format:
            return _is_day_first(self._date_format)
        for cell in self._iter_cells():
            if isinstance(cell, str) and (numeric := _DAY_AND_MONTH.search(cell)):
                first, second = int(numeric[1]), int(numeric[3])
                if min(first, second) <= 12 < max(first, second) <= 31:
                    return first > second
        return None

    def _format_hint(self, value: str) -> str:
        if not _DAY_AND_MONTH.search(value) or self._column_is_day_first is None:
            return ". If the file has a format of its own, give it with --date-format"
        return f" with the {'day' if self._column_is_day_first else 'month'} first, as in the rest of the file"


def _is_day_first(date_format: str) -> bool:
    return date_format.find("d") < date_format.find("m")


@lru_cache(maxsize=100_000)
def _parse_with_dateutil(value: str, day_first: bool) -> datetime:
    if len(value) > 100:
        raise ValueError
    # dateutil inverts the sign of GMT+1, as POSIX does, so only the numeric offset is kept.
    value = re.sub(r"(GMT|UTC)(?=[+-])| \([\w ]+\)$", "", value)
    # dateutil fills missing parts from `default`, so an incomplete date gives two different results.
    first, second = (
        parser.parse(value, default=default, dayfirst=day_first, tzinfos=_resolve_utc_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if first != second:
        raise ValueError
    return first


def _resolve_utc_offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is None and name and name not in _UTC_OFFSETS:
        raise ValueError
    if seconds is None:
        return timezone(timedelta(hours=_UTC_OFFSETS[name])) if name else None
    return timezone(timedelta(seconds=seconds))


@cache
def _find_time_zone(name: str) -> tzinfo:
    city = "/" + name.replace(" ", "_")
    for key in sorted(available_timezones()):
        if ("/" + key).endswith(city):
            return ZoneInfo(key)
    raise BadCellError(f'is in the unknown time zone "{name}". Use --columns time_zone= and give --timezone')
