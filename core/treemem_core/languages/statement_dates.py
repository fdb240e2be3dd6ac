"""Resolves and rewrites the dates in a statement, counting from the day on which it was said."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import Literal

from treemem_core.languages import dates
from treemem_core.languages.periods import LAST_DAY, LEAP_YEAR, Mention, Period

PeriodFormatter = Callable[[str, Period], str]
"""Writes a period in one language. It is given the last few characters before it, to choose a preposition."""

_CONTEXT_CHARS = 16
_ENGLISH_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
# The names match in ASCII only, since "ſunday" would otherwise match and then not be found in the list.
_BARE_WEEKDAY = re.compile(
    r"\bon (?P<english>(?a:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
    r"|(?<![每逢上下这本个])(?:周|星期|礼拜)(?P<chinese>[一二三四五六日天])",
    re.IGNORECASE,
)
# The end of a mention that counts weeks, as "two weeks ago" does and "last week" does not.
_COUNTS_WEEKS = re.compile(r"(?:ago|now|weeks|in an? week|[前后])$", re.IGNORECASE)
# Words that would be left dangling once the date beside them is replaced, as in "a year ago today".
_REDUNDANT_WORDS = re.compile(r"(?<= ago) today|\b[Tt]he (?=day (?:before y|after t))|(?<=前)的今天")
_MID_LEAP_YEAR = date(LEAP_YEAR, 7, 1).toordinal()


def with_absolute_dates(text: str, today: date, format_period: PeriodFormatter) -> str:
    """Returns the text with dates in place of relative times, so that it means the same on any day."""
    text = _REDUNDANT_WORDS.sub("", text)

    def absolute(mention: Mention) -> str:
        period = mention.period
        if period.end - period.first == 7 and _COUNTS_WEEKS.search(text, mention.start, mention.stop):
            day = period.first + today.weekday()  # as the date of a statement, "a week ago" is one day
            period = Period(day, day + 1)
        return format_period(text[max(0, mention.start - _CONTEXT_CHARS) : mention.start], period)

    # A possessive, such as "yesterday's", would not read well as a date.
    relative = [m for m in dates.relative_mentions(text, today) if not text.startswith(("'", "’"), m.stop)]
    return dates.replace_mentions(text, relative, absolute)


def with_weekday_as_date(text: str, today: date, future: bool, format_period: PeriodFormatter) -> str:
    """Returns the text with a date in place of "on Monday", unless it has another date.

    Only the tense tells which Monday is meant: the next one if `future` is set, and otherwise the last.
    """
    match = _BARE_WEEKDAY.search(text)
    if not match or dates.mentions(text, today):
        return text
    if match["english"]:
        weekday = _ENGLISH_WEEKDAYS.index(match["english"][:3].lower())
    else:
        weekday = min("一二三四五六日天".index(match["chinese"]), 6)  # 日 and 天 are both Sunday
    direction = 1 if future else -1
    day = today.toordinal() + direction * (direction * (weekday - today.weekday()) % 7)
    if not 0 < day < LAST_DAY:
        return text
    before = text[: match.start()]
    return before + format_period(before[-_CONTEXT_CHARS:], Period(day, day + 1)) + text[match.end() :]


def first_period(text: str, today: date, future: bool) -> Period | None:
    """Returns the first date or range of dates in a text, or None if it has none.

    A date with no year is placed in the future if `future` is set, and otherwise in the past.
    """
    mentions = dates.mentions(text, today)
    if not mentions:
        return None
    period = mentions[0].period
    if len(mentions) > 1 and text[mentions[0].stop : mentions[1].start] in (" and ", " to ", "至"):
        period = replace(period, end=max(period.end, mentions[1].period.end))
    if future:
        return period.shifted(1) if period.end <= today.toordinal() else period
    return period.shifted(-1) if period.first > today.toordinal() else period


def with_date_placeholders(text: str, today: date) -> str:
    """Returns the text with a NUL in place of each date, so that a pattern can match the words around one."""
    return dates.replace_mentions(text, dates.mentions(text, today), lambda _: "\0")


def with_canonical_dates(text: str, today: date) -> str:
    """Returns the text with each date as one word, which is the same however the date was written."""

    def canonical(mention: Mention) -> str:
        period = mention.period.nearest(_MID_LEAP_YEAR)
        return f" d{period.first}d{period.end} "

    return dates.replace_mentions(text, dates.mentions(text, today), canonical)


def midnight(day: int) -> datetime:
    """Returns the start of a day in UTC. An ordinal beyond the calendar gives the calendar's last day."""
    return datetime.combine(date.fromordinal(min(day, LAST_DAY)), time(), UTC)


def describe(period: Period) -> tuple[Literal["day", "month", "year", "range"], date, date]:
    """Returns whether a period is exactly a day, a month or a year, and then its first and last days."""
    first, last, end = map(date.fromordinal, (period.first, period.end - 1, period.end))
    if first == last:
        return "day", first, last
    months = 12 * (end.year - first.year) + end.month - first.month if first.day == end.day == 1 else 0
    if months == 1:
        return "month", first, last
    return "year" if months == 12 and first.month == 1 else "range", first, last
