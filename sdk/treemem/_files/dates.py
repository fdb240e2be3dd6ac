"""Reads times as people write them. It never guesses whether the day or the month comes first."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dateutil import parser  # type: ignore[import-untyped]

from treemem_schemas.api import DateOrder
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import to_time
from treemem_schemas.unicode import normalize_unicode

# No real date is longer, and dateutil's time grows faster than the length of its input.
_MAX_DATE_CHARS = 200
# Seconds in the first group, or milliseconds in the second.
_UNIX_TIME = re.compile(r"([0-9]{9,10}(?:\.[0-9]+)?)|([0-9]{12,13}(?:\.[0-9]+)?)")
# 202403051030. Read as Unix time, such digits would be before 1977 or after 2030.
_COMPACT_TIME = re.compile(r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9][0-2][0-9](?:[0-5][0-9]){0,2}")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ])|[0-9]{8}(?:$|T)")
# 10.30 for 10:30, after a date.
_DOTTED_HOUR = re.compile(r"(?<=[0-9][T ])[0-2]?[0-9]\.[0-5][0-9](?:\.[0-5][0-9])?(?![0-9.])")
# Three numbers with the same separator between them, such as 15/03/2024.
_NUMERIC_DATE = re.compile(r"(?<![0-9:])([0-9]{1,4}) ?([-/.]) ?([0-9]{1,2}) ?\2 ?([0-9]{1,4})(?![0-9:])\.?")
_CHINESE_DATE = re.compile(
    r"([0-9]{4}) ?年 ?([0-9]{1,2}) ?月 ?([0-9]{1,2}) ?[日号]? ?(?:(?:星期|周)[一二三四五六日天])?"
)
_CHINESE_HOUR = re.compile(r"([0-9]{1,2})[点时](?:([0-9]{1,2})分?(?:([0-9]{1,2})秒)?)?")
_CHINESE_AM_PM = re.compile(r"(上午|下午) ?([0-9:]+)")
# The words around an offset, which are removed: dateutil reads "GMT+8" as POSIX does, as eight hours behind.
_OFFSET_LABEL = re.compile(r"(?:GMT|UTC) ?(?=[-+][0-9])|(?<=[-+][0-9]{4}) \([^)]*\)$|[()]")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_YEAR = re.compile(r"(?<![0-9+])[12][0-9]{3}(?![0-9])|^[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}\b")
# dateutil takes what a text leaves out from a default, so two defaults show whether anything is left out.
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
_HINT = "give --date-order dmy, mdy or ymd"


class DateReader:
    """Reads the dates of one file, in two passes.

    The first pass collects evidence of the order of day and month, and may misread a date such as 01/02/2024.
    Call `decide_order` after it. From then on, every date is read rightly.
    """

    def __init__(self, order: DateOrder | None) -> None:
        self._order = order
        self._first_line_by_order: dict[DateOrder, int] = {}
        self._ambiguous_date: str | None = None

    def read(self, value: Any, line: int) -> datetime:
        """Returns the value as a time in UTC, or raises `InvalidInput` if it is not a whole date."""
        return to_time(self.read_as_written(value, line))

    def read_as_written(self, value: Any, line: int) -> datetime:
        """Does as `read`, but leaves the time in the zone that it names, or without one if it names none."""
        text = normalize_unicode("NFKC", str(value)).strip()
        if len(text) <= _MAX_DATE_CHARS:
            with suppress(ValueError, ArithmeticError):
                time = self._parse(text, line)
                to_time(time)  # refuses a time that UTC cannot express
                return time
        raise InvalidInput(
            f"{text[:40]!r} is not a whole date{f' in the order {self._order}' if self._order else ''}; "
            "write it as 2025-01-31 or 2025-01-31T09:00+08:00"
        )

    def decide_order(self) -> str | None:
        """Takes the order of ambiguous dates from the file's other dates, and returns a notice if it did.

        Raises `InvalidInput` if those show no order, or both orders.
        """
        if not self._ambiguous_date:
            return None
        if len(self._first_line_by_order) != 1:
            raise InvalidInput(f"{self._ambiguous_date} could have its day or its month first; {_HINT}")
        ((self._order, line),) = self._first_line_by_order.items()
        first_part = "day" if self._order == "dmy" else "month"
        return f"dates were read with the {first_part} first, as on line {line}"

    def _parse(self, text: str, line: int) -> datetime:
        """Tries the plain forms, then rewrites the text for dateutil. Raises `ValueError` if it fails."""
        if _COMPACT_TIME.fullmatch(text):
            text = f"{text[:8]}T{text[8:]}"
        text = _DOTTED_HOUR.sub(lambda match: match[0].replace(".", ":"), text)
        if unix := _UNIX_TIME.fullmatch(text):
            seconds = float(unix[1]) if unix[1] else float(unix[2]) / 1000
            return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
        if _ISO_DATE.match(text):
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        text = _CHINESE_DATE.sub(r"\1-\2-\3 ", text)
        text = _CHINESE_HOUR.sub(lambda match: ":".join(part or "00" for part in match.groups()), text)
        text = _CHINESE_AM_PM.sub(lambda match: f"{match[2]} {'AM' if match[1] == '上午' else 'PM'}", text)
        if numeric := _NUMERIC_DATE.search(text):
            rest = f"{text[: numeric.start()]} {text[numeric.end() :].removeprefix('T')}"
            text = f"{self._parse_numeric_date(numeric, line).date().isoformat()} {rest}"
        elif not (_MONTH_NAME.search(text) and _YEAR.search(text)):
            raise ValueError
        text = _OFFSET_LABEL.sub(" ", text)
        first, second = (parser.parse(text, default=default, tzinfos=_zone_offset) for default in _DEFAULTS)
        if first != second:
            raise ValueError
        time: datetime = first
        return time

    def _parse_numeric_date(self, match: re.Match[str], line: int) -> datetime:
        """Returns the day that three numbers stand for, and records what they show of the file's order."""
        parts = (match[1], match[3], match[4])
        first, second, _ = map(int, parts)
        order: DateOrder
        if len(parts[0]) == 4:
            order = "ymd"
        elif self._order:
            order = self._order
        elif len(parts[2]) != 4:
            raise InvalidInput(f"{match[0]!r} does not show which part is the year; {_HINT}")
        else:
            order = "dmy" if first > 12 else "mdy"
            if max(first, second) > 12:
                self._first_line_by_order.setdefault(order, line)
            elif first != second:
                self._ambiguous_date = self._ambiguous_date or f"line {line}: {match[0]!r}"
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        pattern = "%Y-%m-%d%z" if len(year) == 4 else "%y-%m-%d%z"
        return datetime.strptime(f"{year}-{month}-{day}Z", pattern)  # noqa: DTZ007


def _zone_offset(name: str | None, offset_seconds: int | None) -> int | None:
    """Gives dateutil a zone's offset, and refuses an abbreviation such as CST that comes without one."""
    if name and offset_seconds is None:
        raise InvalidInput(f"the zone {name} means different things in different places; write it as +08:00")
    return offset_seconds
