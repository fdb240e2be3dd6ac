"""Finds the dates that a text mentions, in English and Chinese, and the periods that a query asks about."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date

from treemem_core.languages.chinese import dates as chinese
from treemem_core.languages.chinese.simplify import simplify
from treemem_core.languages.english import dates as english
from treemem_core.languages.periods import LAST_DAY, DateRule, Mention, Period

_ASKS_WHEN = re.compile(
    r"^\W*when\b|\b(?:when (?:did|do|does|is|was|are|were|will|has|have)|how long"
    r"|(?:what|which) (?:year|month|week|day|date|time))\b|什么时候|何时|哪一?[年天]|几月|几号|多久|多长时间",
    re.IGNORECASE,
)
_VAGUE_TIME = re.compile(
    r"\b(?:recently|the other day|ago|(?:day|week|month|year)s)\b"
    r"|最近|前几天|前不久|[0-9两几三四五]个?[年月天周]",
    re.IGNORECASE,
)
# An ASCII text with none of these cannot match `_VAGUE_TIME`. Checking saves a fifth of the time to index it.
_VAGUE_TIME_CUES = ("recently", "other day", "ago", "days", "weeks", "months", "years")
_PAST_TENSE = re.compile(
    r"\b(?:did|was|were|had|have (?:i|we|you)|said|told|[a-z]{2,}[^e]ed)\b|了|过", re.IGNORECASE
)
# The words that make a date one end of an open range. They precede it in English, and follow it in Chinese.
_ENGLISH_BOUND = re.compile(r"\b(before|after|since) (?:the )?$", re.IGNORECASE)
_CHINESE_BOUNDS = {"之前": "before", "以前": "before", "之后": "after", "以后": "after", "以来": "since"}
_RANGE_WORD = re.compile(r" ?(?:to|and|until|through|-|–|到|至) ?", re.IGNORECASE)
_CAPITALISED_DAY = re.compile(r"[A-Za-z] (?:Today|Tonight|Tomorrow|Yesterday)$")
_DAY_CHARS = len("a Yesterday")
# How far the two ends of a range are taken to be apart, when only one of them names a year.
_TYPICAL_RANGE_DAYS = 150


def mentions(text: str, today: date) -> list[Mention]:
    """Returns the dates that a text mentions, in order and without overlaps.

    Relative dates, such as "yesterday", count from `today`.
    """
    text = simplify(text)
    found = [one for one in _apply_rules(text, today, english.rules_for(text)) if not _is_a_name(text, one)]
    if not text.isascii() and chinese.CUE.search(text):
        is_english = bytearray(len(text))
        for mention in found:
            is_english[mention.start : mention.stop] = b"\1" * (mention.stop - mention.start)
        narrow = text.translate(chinese.NARROW_DIGITS)
        candidates = _apply_rules(narrow, today, chinese.RULES, chinese.WordBoundaries(narrow).allow)
        found += [mention for mention in candidates if not any(is_english[mention.start : mention.stop])]
    return sorted(found, key=lambda mention: mention.start)


def relative_mentions(text: str, today: date) -> list[Mention]:
    """Returns the mentions that would mean other days if the text had been written at another time."""
    candidates = [mention for mention in mentions(text, today) if not mention.period.yearly]
    if not candidates:
        return []
    another_day = today.replace(year=today.year + (-4 if today.year > 4 else 4), day=1)
    absolute = set(mentions(text, another_day))
    return [mention for mention in candidates if mention not in absolute]


def replace_mentions(text: str, found: Iterable[Mention], replacement: Callable[[Mention], str]) -> str:
    """Returns the text with each mention replaced. The mentions must be in the order of the text."""
    parts, position = [], 0
    for mention in found:
        parts += [text[position : mention.start], replacement(mention)]
        position = mention.stop
    return "".join([*parts, text[position:]])


def periods_asked(query: str, found: list[Mention], today: date) -> Iterator[Period]:
    """Yields the periods that a query asks about, given its mentions.

    "From A to B" becomes one period, and "since", "before" or "after" extends a period.
    """
    ranges: list[Mention] = []
    for mention in found:
        if ranges and _RANGE_WORD.fullmatch(query, ranges[-1].stop, mention.start):
            ranges[-1] = Mention(ranges[-1].start, mention.stop, _spanning(ranges[-1].period, mention.period))
        else:
            ranges.append(mention)
    for mention in ranges:
        word = _ENGLISH_BOUND.search(query[max(0, mention.start - 12) : mention.start])
        bound = word[1].lower() if word else _CHINESE_BOUNDS.get(query[mention.stop : mention.stop + 2])
        yield _open_range(mention.period, bound, today.toordinal()) if bound else mention.period


def asks_when(query: str) -> bool:
    """Returns whether a query asks for a time or a duration."""
    return bool(_ASKS_WHEN.search(query))


def is_past_tense(query: str) -> bool:
    """Returns whether a query has a verb or a particle that points to the past."""
    return bool(_PAST_TENSE.search(query))


def has_vague_time(text: str) -> bool:
    """Returns whether a text gives a duration, or a time that is too vague to resolve, such as "recently"."""
    if text.isascii() and not any(map(text.lower().__contains__, _VAGUE_TIME_CUES)):
        return False
    return bool(_VAGUE_TIME.search(text))


def _apply_rules(
    text: str, today: date, rules: list[DateRule], allow: Callable[[int, int], bool] | None = None
) -> Iterator[Mention]:
    """Yields the matches of the rules. Of two that overlap, the earlier rule's is kept.

    `allow` is given the start and the stop of each match, and may reject it.
    """
    taken = bytearray(len(text))
    for pattern, resolve in rules:
        for match in pattern.finditer(text):
            start, stop = match.span()
            if any(taken[start:stop]) or (allow and not allow(start, stop)):
                continue
            taken[start:stop] = b"\1" * (stop - start)
            try:
                yield Mention(start, stop, resolve(match, today))
            except (ValueError, OverflowError):
                continue  # there is no such date, as with 31 February


def _is_a_name(text: str, mention: Mention) -> bool:
    """Returns whether a word for a day has a capital in the middle of a sentence, as in "USA Today"."""
    return bool(_CAPITALISED_DAY.search(text, max(0, mention.stop - _DAY_CHARS), mention.stop))


def _spanning(start: Period, end: Period) -> Period:
    """Returns the period that covers both. An end that names no year takes it from the other end."""
    if end.yearly:
        end = end.nearest(start.first + _TYPICAL_RANGE_DAYS)
    else:
        start = start.nearest(end.first - _TYPICAL_RANGE_DAYS)
    return Period(min(start.first, end.first), max(start.end, end.end), start.yearly and end.yearly)


def _open_range(period: Period, bound: str, today: int) -> Period:
    """Returns the days "since", "before" or "after" a period, as `bound` says."""
    if bound == "since":
        start = period if period.first <= today else period.shifted(-1)
        return Period(start.first, min(max(start.end, today + 1), LAST_DAY))
    if period.end - period.first == 1:  # before or after a single day means within a week of it
        first, end = (period.first - 7, period.end) if bound == "before" else (period.first, period.end + 7)
        return replace(period, first=max(1, first), end=min(end, LAST_DAY))
    return Period(1, period.first) if bound == "before" else Period(period.end, LAST_DAY)
