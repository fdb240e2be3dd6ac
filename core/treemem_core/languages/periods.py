"""Runs of whole days, and the calendar's arithmetic on them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

_YEAR_DAYS = 365.2425


@dataclass(frozen=True)
class Period:
    """Day ordinals, with `end` left out. A `yearly` one named no year."""

    first: int
    end: int
    yearly: bool = False

    def shifted(self, years: int) -> "Period":
        if not (self.yearly and years):
            return self
        start = date.fromordinal(self.first)
        year = min(max(start.year + years, 1), 9998)
        first = date(year, start.month, 1).toordinal() + start.day - 1
        return replace(self, first=first, end=first + self.end - self.first)

    def nearest(self, day: int) -> "Period":
        return self.shifted(round((day - (self.first + self.end) / 2) / _YEAR_DAYS))

    def __str__(self) -> str:
        first, last = date.fromordinal(self.first), date.fromordinal(self.end - 1)
        return str(first) if first == last else f"{first}/{last}"


@dataclass(frozen=True)
class Mention:
    start: int
    stop: int
    period: Period


Rule = tuple[re.Pattern[str], Callable[[re.Match[str], date], Period]]


def days(first: int, count: int = 1) -> Period:
    date.fromordinal(first), date.fromordinal(first + count)  # raises beyond the calendar
    return Period(first, first + count)


def months(year: int, month: int, count: int = 1) -> Period:
    """`month` may run past either end of the year."""
    first, end = (date(year + m // 12, m % 12 + 1, 1).toordinal() for m in (month - 1, month - 1 + count))
    return Period(first, end)


def named(today: date, year: int | None, month: int, day: int | None = None) -> Period:
    """A month or a day. With no year, it is the one nearest to today."""
    start = date(2000 if year is None else year, month, day or 1)  # a leap year, to allow 29 February
    period = days(start.toordinal()) if day else months(start.year, month)
    return period if year is not None else replace(period, yearly=True).nearest(today.toordinal())


def season(year: int, number: int) -> Period:
    """0 is spring, in the northern hemisphere."""
    return months(year, 3 + 3 * number, 3)


def unit(today: date, name: str, step: int) -> Period:
    """The day, week, weekend, month, quarter or year `step` of them from today's. Weeks begin on Monday."""
    monday = today.toordinal() - today.weekday() + 7 * step
    match name:
        case "day":
            return days(today.toordinal() + step)
        case "week":
            return days(monday, 7)
        case "weekend":
            return days(monday + 5, 2)
        case "month":
            return months(today.year, today.month + step)
        case "quarter":
            return months(today.year, (today.month - 1) // 3 * 3 + 1 + 3 * step, 3)
    return months(today.year + step, 1, 12)


def away(today: date, name: str, count: int, vague: bool) -> Period:
    """`count` units from today. "A few" of them is two to four."""
    if not vague:
        return unit(today, name, count)
    near, far = sorted((unit(today, name, count - 1), unit(today, name, count + 1)), key=lambda p: p.first)
    return Period(near.first, far.end)


def past(today: date, name: str, count: int) -> Period:
    length = count * {"day": 1, "week": 7, "weekend": 7, "month": 31, "quarter": 92, "year": 366}[name]
    return days(today.toordinal() - length, length + 1)
