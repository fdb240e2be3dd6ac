"""Resolves and rewrites the dates in a statement, counting from the day on which it was said."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time, tzinfo
from typing import NamedTuple

from treemem_core.languages import dates
from treemem_core.languages.assertions import Tense
from treemem_core.languages.date_context import DatePhrases, DateRole, in_context
from treemem_core.languages.periods import LAST_DAY, LEAP_YEAR, Mention, Period

# The end of a mention that counts weeks, as "two weeks ago" does and "last week" does not.
_COUNTS_WEEKS = re.compile(r"(?:ago|now|weeks|in an? week|[前后])$", re.IGNORECASE)
# Words that would be left dangling once the date beside them is replaced, as in "a year ago today".
_REDUNDANT_WORDS = re.compile(r"(?<= ago) today|\b[Tt]he (?=day (?:before y|after t))|(?<=前)的今天")
_POSSESSIVE = ("'s", "’s")
_RANGE_WORDS = (" and ", " to ", " until ", "至", "到")
_LOOKS_BACK = re.compile(r"since|以来|自从", re.IGNORECASE)
_MID_LEAP_YEAR = date(LEAP_YEAR, 7, 1).toordinal()


class StatementDate(NamedTuple):
    """The date that places a statement in time, and where its words `start` in the text."""

    period: Period
    role: DateRole
    start: int


def with_absolute_dates(text: str, today: date, phrases: DatePhrases) -> str:
    """Returns the text with dates in place of relative times, so that it means the same on any day."""
    text = _REDUNDANT_WORDS.sub("", text)
    mentions = [
        _as_one_day(text, mention, today)
        for mention in dates.relative_mentions(text, today)
        if phrases.role_of(in_context(text, mention)) is not DateRole.NOT_A_DATE
    ]
    return _with_dates_written(text, mentions, phrases)


def with_weekday_as_date(text: str, today: date, tense: Tense, phrases: DatePhrases) -> str:
    """Returns the text with a date in place of "on Monday", unless it has another date or tells of a habit.

    Only the tense tells which Monday is meant: the next one, or the last.
    """
    found = phrases.lone_weekday(text)
    if not found or dates.mentions(text, today):
        return text
    start, stop, weekday = found
    if (
        tense == "past"
        and phrases.role_of(in_context(text, Mention(start, stop, Period(1, 2)))) is DateRole.END
    ):
        return text  # "I got the car until Sunday" may end on either side of today
    direction = 1 if tense == "future" and not _LOOKS_BACK.search(text) else -1
    day = today.toordinal() + direction * (direction * (weekday - today.weekday()) % 7)
    if not 0 < day < LAST_DAY:
        return text
    return _with_dates_written(text, [Mention(start, stop, Period(day, day + 1))], phrases)


def statement_date(text: str, today: date, tense: Tense | None, phrases: DatePhrases) -> StatementDate | None:
    """Returns the first date that says when a statement holds, or None if it has none.

    A date with no year is placed by the `tense` and the words around it, and otherwise in the nearest year.
    """
    mentions = dates.mentions(text, today)
    for index, mention in enumerate(mentions):
        found = in_context(text, mention)
        role = phrases.role_of(found)
        if role in (DateRole.AS_OF, DateRole.NOT_A_DATE):
            continue
        period = _with_range_end(text, mentions[index : index + 2])
        if role is DateRole.START and _LOOKS_BACK.search(f"{found.before[-6:]}{found.after[:2]}"):
            tense = "past"
        elif role is DateRole.END and tense != "past":
            tense = "future"
        elif role is DateRole.START:
            tense = None
        return StatementDate(_in_year(period, today, tense), role, mention.start)
    return None


def first_period(text: str, today: date, future: bool) -> Period | None:
    """Returns the first date or range of dates in a text, or None if it has none.

    A date with no year is placed in the future if `future` is set, and otherwise in the past.
    """
    mentions = dates.mentions(text, today)
    if not mentions:
        return None
    return _in_year(_with_range_end(text, mentions), today, "future" if future else "past")


def with_date_placeholders(text: str, today: date) -> str:
    """Returns the text with a NUL in place of each date, so that a pattern can match the words around one."""
    return dates.replace_mentions(text, dates.mentions(text, today), lambda _: "\0")


def with_canonical_dates(text: str, today: date) -> str:
    """Returns the text with each date as one word, which is the same however the date was written."""

    def canonical(mention: Mention) -> str:
        period = mention.period.nearest(_MID_LEAP_YEAR)
        return f" d{period.first}d{period.end} "

    return dates.replace_mentions(text, dates.mentions(text, today), canonical)


def midnight(day: int, zone: tzinfo | None = UTC) -> datetime:
    """Returns the moment, in UTC, at which a day starts in a zone. The day is kept within the calendar."""
    return datetime.combine(date.fromordinal(min(max(day, 2), LAST_DAY)), time(), zone or UTC).astimezone(UTC)


def _as_one_day(text: str, mention: Mention, today: date) -> Mention:
    """Narrows "a week ago" to one day, which is what it means as the date of a statement."""
    period = mention.period
    if period.end - period.first != 7 or not _COUNTS_WEEKS.search(text, mention.start, mention.stop):
        return mention
    day = period.first + today.weekday()
    return replace(mention, period=Period(day, day + 1))


def _with_dates_written(text: str, mentions: list[Mention], phrases: DatePhrases) -> str:
    """Returns the text with each mention written out. "Tomorrow's party" becomes "the DATE party"."""

    def written(mention: Mention) -> str:
        if not text.endswith(_POSSESSIVE, mention.start, mention.stop):
            return phrases.write_date(in_context(text, mention))
        found = in_context(text, replace(mention, stop=mention.stop - len("'s")))
        absolute = phrases.write_date(found._replace(before="of "))
        return f"{absolute}'s" if " " in absolute else f"the {absolute}"

    whole = [
        replace(m, stop=m.stop + len("'s")) if text.startswith(_POSSESSIVE, m.stop) else m for m in mentions
    ]
    return dates.replace_mentions(text, whole, written)


def _with_range_end(text: str, mentions: list[Mention]) -> Period:
    """Returns the first mention's period, extended over the second's if the two make a range."""
    period = mentions[0].period
    if len(mentions) > 1 and text[mentions[0].stop : mentions[1].start] in _RANGE_WORDS:
        return replace(period, end=max(period.end, mentions[1].period.end))
    return period


def _in_year(period: Period, today: date, tense: Tense | None) -> Period:
    """Moves a period that names no year to the side of today that the tense points to."""
    if tense == "future" and period.end <= today.toordinal():
        return period.shifted(1)
    return period.shifted(-1) if tense == "past" and period.first > today.toordinal() else period
