"""Finds the days that a text speaks of, in English and Chinese."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date

from treemem_core.languages.chinese import dates as chinese
from treemem_core.languages.english import dates as english
from treemem_core.languages.periods import Mention, Period, Rule

__all__ = [
    "Mention",
    "Period",
    "asks_when",
    "has_vague_time",
    "is_past_tense",
    "mentions",
    "periods_asked",
    "relative_mentions",
]

_LAST_DAY = date.max.toordinal()
_WHEN = re.compile(
    r"^\W*when\b|\b(?:when (?:did|do|does|is|was|are|were|will|has|have)|how long"
    r"|(?:what|which) (?:year|month|week|day|date|time))\b|什么时候|何时|哪一?[年天]|几月|几号|多久|多长时间",
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"\b(?:recently|the other day|ago|(?:day|week|month|year)s)\b"
    r"|最近|前几天|前不久|[0-9两几三四五]个?[年月天周]",
    re.IGNORECASE,
)
_VAGUE_CUES = ("recently", "other day", "ago", "days", "weeks", "months", "years")
_PAST = re.compile(
    r"\b(?:did|was|were|had|have (?:i|we|you)|said|told|[a-z]{2,}[^e]ed)\b|了|过", re.IGNORECASE
)
_BEFORE = re.compile(r"\b(?:(before|after|since)) (?:the )?$", re.IGNORECASE)
_AFTER = {"之前": "before", "以前": "before", "之后": "after", "以后": "after", "以来": "since"}
_UP_TO = re.compile(r" ?(?:to|and|until|through|-|–|到|至) ?", re.IGNORECASE)


def mentions(text: str, today: date) -> list[Mention]:
    """In the order of the text. Relative dates count from `today`."""
    found = list(_found(text, today, rules, lambda *_: True)) if (rules := english.rules_for(text)) else []
    if not text.isascii() and chinese.CUE.search(text):
        plain = text.translate(chinese.WIDE_DIGITS)
        found += [
            mention
            for mention in _found(plain, today, chinese.RULES, chinese.whole_words(plain))
            if not any(other.start < mention.stop and mention.start < other.stop for other in found)
        ]
    return sorted(found, key=lambda mention: mention.start)


def relative_mentions(text: str, today: date) -> list[Mention]:
    """The mentions that would mean other days if the text had been said at another time."""
    if not (found := [mention for mention in mentions(text, today) if not mention.period.yearly]):
        return []
    fixed = mentions(text, today.replace(year=today.year + (-4 if today.year > 4 else 4), day=1))
    return [mention for mention in found if mention not in fixed]


def _found(
    text: str, today: date, rules: list[Rule], allowed: Callable[[int, int], bool]
) -> Iterator[Mention]:
    taken = bytearray(len(text))
    for pattern, resolve in rules:  # the more specific come first
        for match in pattern.finditer(text):
            start, stop = match.span()
            if any(taken[start:stop]) or not allowed(start, stop):
                continue
            taken[start:stop] = b"\1" * (stop - start)
            try:
                yield Mention(start, stop, resolve(match, today))
            except (ValueError, OverflowError):
                continue  # such as 31 February


def periods_asked(query: str, found: list[Mention], today: date) -> Iterator[Period]:
    """The periods that a query's mentions ask for, with "since", "before" and "from … to" taken in."""
    joined: list[Mention] = []
    for mention in found:
        if joined and _UP_TO.fullmatch(query, joined[-1].stop, mention.start):
            earlier = joined.pop()
            joined.append(Mention(earlier.start, mention.stop, _spanning(earlier.period, mention.period)))
        else:
            joined.append(mention)
    for mention in joined:
        word = _BEFORE.search(query[max(0, mention.start - 12) : mention.start])
        side = word[1].lower() if word else _AFTER.get(query[mention.stop : mention.stop + 2])
        yield _opened(mention.period, side, today.toordinal()) if side else mention.period


def _spanning(one: Period, other: Period) -> Period:
    """An end that names no year takes it from the other."""
    one, other = (
        (one.nearest(other.first - 150), other) if not other.yearly else (one, other.nearest(one.first + 150))
    )
    return Period(min(one.first, other.first), max(one.end, other.end), one.yearly and other.yearly)


def asks_when(query: str) -> bool:
    return bool(_WHEN.search(query))


def is_past_tense(query: str) -> bool:
    return bool(_PAST.search(query))


def has_vague_time(text: str) -> bool:
    """Whether a text gives a duration, or a time too vague to resolve."""
    if text.isascii() and not any(map(text.lower().__contains__, _VAGUE_CUES)):
        return False
    return bool(_VAGUE.search(text))


def _opened(period: Period, side: str, today: int) -> Period:
    if side == "since":
        start = period if period.first <= today else period.shifted(-1)
        return Period(start.first, max(start.end, today + 1))
    if period.end - period.first == 1:  # before or after a day means close to it
        first, end = (period.first - 7, period.end) if side == "before" else (period.first, period.end + 7)
        return replace(period, first=max(1, first), end=min(end, _LAST_DAY))
    return Period(1, period.first) if side == "before" else Period(period.end, _LAST_DAY)
