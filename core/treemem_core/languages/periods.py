"""Periods of whole days, and calendar arithmetic on them.

A day is an ordinal, as `date.toordinal` gives it. The functions that build a period raise ValueError or
OverflowError for one that does not exist, or that lies outside the years 1 to 9999.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

LAST_DAY = date.max.toordinal()
LEAP_YEAR = 2000
_MEAN_YEAR_DAYS = 365.2425
_MAX_DAYS_IN = {"day": 1, "week": 7, "weekend": 7, "month": 31, "quarter": 92, "year": 366}


@dataclass(frozen=True)
class Period:
    """The days from `first` up to, but not including, `end`."""

    first: int
    end: int
    yearly: bool = False
    """Whether the text named no year, as in "3 May", so that the period may be moved to any year."""

    def shifted(self, years: int) -> "Period":
        """Returns a yearly period moved by a number of years. Any other period is returned as it is."""
        if not (self.yearly and years):
            return self
        start = date.fromordinal(self.first)
        year = min(max(start.year + years, 1), 9998)
        first = date(year, start.month, 1).toordinal() + start.day - 1
        return replace(self, first=first, end=first + self.end - self.first)

    def nearest(self, day: int) -> "Period":
        """Returns a yearly period moved to the year in which it is closest to `day`."""
        return self.shifted(round((day - (self.first + self.end) / 2) / _MEAN_YEAR_DAYS))

    def __str__(self) -> str:
        first, last = date.fromordinal(self.first), date.fromordinal(self.end - 1)
        return str(first) if first == last else f"{first}/{last}"


@dataclass(frozen=True)
class Mention:
    """The place in a text, `text[start:stop]`, that names a period."""

    start: int
    stop: int
    period: Period


Resolver = Callable[[re.Match[str], date], Period]
"""Returns the period that a match names, given the day on which the text was written."""

DateRule = tuple[re.Pattern[str], Resolver]


def days(first: int, count: int = 1) -> Period:
    """Returns the `count` days that begin with the day `first`."""
    if first < 1 or first + count > LAST_DAY:
        raise ValueError("the days lie outside the calendar")
    return Period(first, first + count)


def months(year: int, month: int, count: int = 1) -> Period:
    """Returns the `count` months that begin with `month`, which may be under 1 or over 12."""
    first, end = (date(year + m // 12, m % 12 + 1, 1).toordinal() for m in (month - 1, month - 1 + count))
    return Period(first, end)


def calendar_date(today: date, year: int | None, month: int, day: int | None = None) -> Period:
    """Returns a day, or a whole month if `day` is None. With no year, returns the one nearest to today."""
    start = date(LEAP_YEAR if year is None else year, month, day or 1)  # a leap year allows 29 February
    period = days(start.toordinal()) if day else months(start.year, month)
    return period if year is not None else replace(period, yearly=True).nearest(today.toordinal())


def season(year: int, index: int) -> Period:
    """Returns a season of the northern hemisphere, from 0 for spring to 3 for winter."""
    return months(year, 3 + 3 * index, 3)


def calendar_unit(today: date, unit: str, offset: int) -> Period:
    """Returns the day, week, weekend, month, quarter or year that is `offset` of them from today's.

    Weeks begin on Monday.
    """
    monday = today.toordinal() - today.weekday() + 7 * offset
    match unit:
        case "day":
            return days(today.toordinal() + offset)
        case "week":
            return days(monday, 7)
        case "weekend":
            return days(monday + 5, 2)
        case "month":
            return months(today.year, today.month + offset)
        case "quarter":
            return months(today.year, (today.month - 1) // 3 * 3 + 1 + 3 * offset, 3)
    return months(today.year + offset, 1, 12)


def units_away(today: date, unit: str, offset: int, vague: bool) -> Period:
    """Returns the unit that is `offset` units from today, as in "three weeks ago".

    A vague count takes in one more unit on each side, so "a few" is two to four.
    """
    if not vague:
        return calendar_unit(today, unit, offset)
    return Period(calendar_unit(today, unit, offset - 1).first, calendar_unit(today, unit, offset + 1).end)


def last_units(today: date, unit: str, count: int) -> Period:
    """Returns the `count` units that lead up to today, and today itself, as in "the last three weeks"."""
    length = count * _MAX_DAYS_IN[unit]
    return days(today.toordinal() - length, length + 1)
