"""Dates a statement from when it was said."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime, time

from treemem_core.languages import dates
from treemem_core.languages.dates import Mention, Period

_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_WEEKDAY = re.compile(
    r"\bon (?P<english>(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
    r"|(?<![每逢上下这本个])(?:周|星期|礼拜)(?P<chinese>[一二三四五六日天])",
    re.IGNORECASE,
)
_IN_WEEKS = re.compile(r"(?:ago|now|weeks|in an? week|[前后])$", re.IGNORECASE)
_NEEDLESS = re.compile(r"(?<= ago) today|\b[Tt]he (?=day (?:before y|after t))|(?<=前)的今天")
_LAST_DAY, _A_LEAP_YEAR = date.max.toordinal(), date(2000, 7, 1).toordinal()
Spell = Callable[[str, Period], str]
"""Writes a period so that it reads well after the text before it."""


def with_absolute_dates(text: str, today: date, spell: Spell) -> str:
    """With dates in the place of relative times, so that it means the same whenever it is read."""
    text = _NEEDLESS.sub("", text)
    for mention in reversed(dates.relative_mentions(text, today)):
        period = mention.period
        if period.end - period.first == 7 and _IN_WEEKS.search(text, mention.start, mention.stop):
            day = period.first + today.weekday()  # as a statement's date, "a week ago" is a day
            mention = Mention(mention.start, mention.stop, Period(day, day + 1))
        if not text.startswith(("'", "’"), mention.stop):
            text = _swapped(text, mention, spell)
    return text


def with_weekday(text: str, today: date, ahead: bool, spell: Spell) -> str:
    """Pins a bare weekday, which only the tense can place."""
    if not (match := _WEEKDAY.search(text)) or dates.mentions(text, today):
        return text
    if match["english"]:
        weekday = _WEEKDAYS.index(match["english"][:3].lower())
    else:
        weekday = min("一二三四五六日天".index(match["chinese"]), 6)
    step = 1 if ahead else -1
    day = today.toordinal() + step * (step * (weekday - today.weekday()) % 7)
    return (
        _swapped(text, Mention(*match.span(), Period(day, day + 1)), spell) if 0 < day < _LAST_DAY else text
    )


def period_of(text: str, today: date, ahead: bool) -> Period | None:
    """The first time that a text names. One with no year is taken to lie the way that the tense points."""
    if not (found := dates.mentions(text, today)):
        return None
    period, now = found[0].period, today.toordinal()
    if found[1:] and text[found[0].stop : found[1].start] in (" and ", " to ", "至"):
        period = replace(period, end=max(period.end, found[1].period.end))
    if ahead:
        return period.shifted(1) if period.end <= now else period
    return period.shifted(-1) if period.first > now else period


def without_dates(text: str, today: date) -> str:
    """Each is left as a NUL, for the language to clear away with the words that led up to it."""
    for mention in reversed(dates.mentions(text, today)):
        text = f"{text[: mention.start]}\0{text[mention.stop :]}"
    return text


def canonical(text: str, today: date) -> str:
    """With each date as one word, the same however it was written."""
    for mention in reversed(dates.mentions(text, today)):
        period = mention.period.nearest(_A_LEAP_YEAR)
        text = f"{text[: mention.start]} d{period.first}d{period.end} {text[mention.stop :]}"
    return text


def midnight(day: int) -> datetime:
    return datetime.combine(date.fromordinal(min(day, _LAST_DAY)), time(), UTC)


def span(period: Period) -> tuple[str, date, date]:
    """Whether it is a whole `day`, `month` or `year`, or other `days`; and its first day and its last."""
    first, end = date.fromordinal(period.first), date.fromordinal(period.end)
    months = 12 * (end.year - first.year) + end.month - first.month if first.day == end.day == 1 else 0
    kind = "month" if months == 1 else "year" if months == 12 and first.month == 1 else "days"
    return "day" if period.end - period.first == 1 else kind, first, date.fromordinal(period.end - 1)


def _swapped(text: str, mention: Mention, spell: Spell) -> str:
    before = text[: mention.start]
    return before + spell(before, mention.period) + text[mention.stop :]
