"""Describes a date together with the words around it, which decide what it says about a statement."""

import re
from datetime import date
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol

from treemem_core.languages.assertions import Tense
from treemem_core.languages.periods import Mention, Period

_CONTEXT_CHARS = 60
# A comma or a full stop within a number ends nothing.
_CLAUSE_END = re.compile(r"[;!?\n，。；！？]|[,.](?![0-9])|(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff])")

PeriodKind = Literal["day", "weekend", "week", "month", "year", "months", "days"]


class DateRole(Enum):
    """What a date says about the statement that holds it."""

    OCCASION = auto()
    """The thing happens on that day, or at some time in that period."""
    START = auto()
    """It holds from then on: "since May", 下周起."""
    END = auto()
    """It holds up to then: "until May"."""
    AS_OF = auto()
    """It held when it was said: "I still live there today", "for the last three years"."""
    NOT_A_DATE = auto()
    """The words name no one period: "I read it in two days", "every 3 May", "my last week at Acme"."""


class DateInContext(NamedTuple):
    """A date's `words`, and the nearest words of its clause `before` and `after` them."""

    before: str
    words: str
    after: str
    period: Period


class DatePhrases(Protocol):
    """How one language phrases its dates. Each language's module `date_phrases` implements it."""

    def role_of(self, found: DateInContext) -> DateRole: ...
    def write_date(self, found: DateInContext) -> str: ...
    def lone_weekday(self, text: str) -> tuple[int, int, int] | None: ...
    def marked_tense(self, text: str) -> Tense | None: ...
    def with_today_as_nowadays(self, text: str) -> str: ...
    def outlasts_its_date(self, text: str) -> bool: ...


def in_context(text: str, mention: Mention) -> DateInContext:
    """Returns a mention with the words around it."""
    before = _CLAUSE_END.split(text[max(0, mention.start - _CONTEXT_CHARS) : mention.start])[-1]
    after = _CLAUSE_END.split(text[mention.stop : mention.stop + _CONTEXT_CHARS], maxsplit=1)[0]
    return DateInContext(before, text[mention.start : mention.stop], after, mention.period)


def describe(period: Period) -> tuple[PeriodKind, date, date]:
    """Returns which unit of the calendar a period fills, and then its first and last days.

    The kind is "months" or "days" if it takes several of those.
    """
    first, last, end = map(date.fromordinal, (period.first, period.end - 1, period.end))
    length = period.end - period.first
    if length == 1:
        return "day", first, last
    if last.weekday() == 6 and length in (2, 7):
        return "week" if length == 7 else "weekend", first, last
    if first.day == end.day == 1:
        months = 12 * (end.year - first.year) + end.month - first.month
        if months == 12 and first.month == 1:
            return "year", first, last
        return "month" if months == 1 else "months", first, last
    return "days", first, last
