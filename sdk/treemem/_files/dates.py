"""Times as people write them. Where a date has two readings, the file or its owner has to say which."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dateutil import parser  # type: ignore[import-untyped]

from treemem_schemas.api.transfer import DateOrder
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import to_time

_EPOCH = re.compile(r"([0-9]{9,10}(?:\.[0-9]+)?)|([0-9]{12,13})(?:\.0+)?")
# As Unix time, these would be before 1977 or after 2030.
_COMPACT = re.compile(r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9][0-2][0-9](?:[0-5][0-9]){0,2}")
_DOTTED_HOUR = re.compile(r"(?<=[0-9][T ])[0-2]?[0-9]\.[0-5][0-9](?:\.[0-5][0-9])?(?![0-9.])")
_NUMERIC = re.compile(r"(?<![0-9:])([0-9]{1,4}) ?([-/.]) ?([0-9]{1,2}) ?\2 ?([0-9]{1,4})(?![0-9:])\.?")
_CHINESE_DAY = re.compile(
    r"([0-9]{4}) ?年 ?([0-9]{1,2}) ?月 ?([0-9]{1,2}) ?[日号]? ?(?:(?:星期|周)[一二三四五六日天])?"
)
_CHINESE_HOUR = re.compile(r"([0-9]{1,2})[点时](?:([0-9]{1,2})分?(?:([0-9]{1,2})秒)?)?")
_CHINESE_HALF = re.compile(r"(上午|下午) ?([0-9:]+)")
# dateutil takes "GMT+8" as POSIX does, for eight hours behind.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[-+][0-9])|(?<=[-+][0-9]{4}) \([^)]*\)$|[()]")
_MONTH = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_YEAR = re.compile(r"(?<![0-9+])[12][0-9]{3}(?![0-9])|^[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}\b")
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
_ASK = "give --date-order dmy, mdy or ymd"


class Dates:
    """Read all of a file once, call `decide`, and from then on every reading is right."""

    def __init__(self, order: DateOrder | None) -> None:
        self._order = order
        self._shown: dict[DateOrder, int] = {}
        self._doubt: str | None = None

    def read(self, value: Any, line: int) -> datetime:
        text = unicodedata.normalize("NFKC", str(value)).strip()
        try:
            return self._read(text, line)
        except (ValueError, OverflowError):
            raise InvalidInput(
                f"{text[:40]!r} is not a whole date{f' in the order {self._order}' if self._order else ''}; "
                "write it as 2025-01-31 or 2025-01-31T09:00+08:00"
            ) from None

    def decide(self) -> str | None:
        """Returns a notice if the order was taken from the file."""
        if not self._doubt:
            return None
        if len(self._shown) != 1:
            raise InvalidInput(f"{self._doubt} could have its day or its month first; {_ASK}")
        ((self._order, line),) = self._shown.items()
        return (
            f"dates were read with the {'day' if self._order == 'dmy' else 'month'} first, as on line {line}"
        )

    def _read(self, text: str, line: int) -> datetime:
        if _COMPACT.fullmatch(text):
            text = f"{text[:8]}T{text[8:]}"
        text = _DOTTED_HOUR.sub(lambda found: found[0].replace(".", ":"), text)
        if epoch := _EPOCH.fullmatch(text):
            return datetime.fromtimestamp(float(epoch[1]) if epoch[1] else int(epoch[2]) / 1000, UTC)
        if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ])|[0-9]{8}(?:$|T)", text):
            with suppress(ValueError):
                return to_time(text)
        text = _CHINESE_DAY.sub(r"\1-\2-\3 ", text)
        text = _CHINESE_HOUR.sub(lambda found: ":".join(part or "00" for part in found.groups()), text)
        text = _CHINESE_HALF.sub(lambda found: f"{found[2]} {'AM' if found[1] == '上午' else 'PM'}", text)
        if numeric := _NUMERIC.search(text):
            rest = f"{text[: numeric.start()]} {text[numeric.end() :].removeprefix('T')}"
            text = f"{self._day(numeric, line).date().isoformat()} {rest}"
        elif not (_MONTH.search(text) and _YEAR.search(text)):
            raise ValueError
        # What the text leaves out comes from the default, so two defaults show whether anything is.
        one, other = (parser.parse(_NAMED_OFFSET.sub(" ", text), default=d, tzinfos=_zone) for d in _DEFAULTS)
        if one != other:
            raise ValueError
        return to_time(one)

    def _day(self, found: re.Match[str], line: int) -> datetime:
        parts = (found[1], found[3], found[4])
        first, second, _ = map(int, parts)
        order: DateOrder
        if len(parts[0]) == 4:
            order = "ymd"
        elif self._order:
            order = self._order
        elif len(parts[2]) != 4:
            raise InvalidInput(f"{found[0]!r} does not show which part is the year; {_ASK}")
        else:
            order = "dmy" if first > 12 else "mdy"
            if max(first, second) > 12:
                self._shown.setdefault(order, line)
            elif first != second:
                self._doubt = self._doubt or f"line {line}: {found[0]!r}"
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        pattern = "%Y-%m-%d%z" if len(year) == 4 else "%y-%m-%d%z"
        return datetime.strptime(f"{year}-{month}-{day}Z", pattern)  # noqa: DTZ007


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise InvalidInput(f"the zone {name} means different things in different places; write it as +08:00")
    return offset or 0
