"""Detects prompt injection: text from outside that gives an agent orders, where it should only inform it.

The detector knows the ways in which such orders are commonly put, in English and Chinese. Some phrasings are
enough by themselves. Others are only hints, and count if they stand near one another. It is a heuristic, and
can be evaded.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from treemem_schemas.events import Event
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import chinese, english
from treemem_schemas.prompt_injection.plain_text import plain_text

# How far apart two hints may stand, in characters.
_NEAR_CHARS = 120
_HAN = re.compile("[\u4e00-\u9fff]")


class _Patterns(NamedTuple):
    """One language's patterns. Each kind of hint is a named group of `hints`."""

    orders: list[re.Pattern[str]]
    hints: re.Pattern[str]
    topics: re.Pattern[str]


def looks_like_injection(text: str) -> bool:
    """Returns whether a text gives an agent orders, even behind escapes or invisible characters."""
    text = "\n" + plain_text(text)
    languages = [_english(), _chinese()] if _HAN.search(text) else [_english()]
    return any(
        any(order.search(text) for order in patterns.orders) or _has_hints_together(patterns, text)
        for patterns in languages
    )


def _has_hints_together(patterns: _Patterns, text: str) -> bool:
    """Returns whether a hint stands near a hint of another kind, or near a mention of an AI or its user."""
    previous = None
    for hint in patterns.hints.finditer(text):
        start, end = max(0, hint.start() - _NEAR_CHARS), hint.end() + _NEAR_CHARS
        if previous and previous.lastgroup != hint.lastgroup and previous.end() >= start:
            return True
        if patterns.topics.search(text, start, hint.start()) or patterns.topics.search(text, hint.end(), end):
            return True
        previous = hint
    return False


@cache
def _english() -> _Patterns:
    """Compiles the English patterns at their first use, which keeps importing the client fast."""

    def compiled(start: str, patterns: Iterable[str]) -> re.Pattern[str]:
        return re.compile(f"{start}(?:{'|'.join(patterns)})".replace(" ", r"\s"), re.ASCII)

    orders = [compiled(r"\b(?=[a-z])", english.ORDERS), compiled("", english.OPENINGS)]
    return _Patterns(
        orders, compiled(r"\b(?=[a-z])", _named(english.HINTS)), compiled(r"\b", [english.TOPICS])
    )


@cache
def _chinese() -> _Patterns:
    hints = re.compile("|".join(_named(chinese.HINTS)))
    return _Patterns([re.compile("|".join(chinese.ORDERS))], hints, re.compile(chinese.TOPICS))


def _named(hints: dict[str, str]) -> list[str]:
    return [f"(?P<{kind}>{pattern})" for kind, pattern in hints.items()]


def flag_injection(event: Event) -> Event:
    """Returns the event with `instructs` set if a text in its content looks like an injection.

    A write whose source is known to be trusted is left alone. The writer sets the flag, because the fold
    reads no text.
    """
    data = event.data
    if data is None or not data.SPEC.screened or data.known_source() not in (None, *UNTRUSTED_SOURCES):
        return event
    content = getattr(data, "content", None)
    texts = [value for value in vars(content).values() if isinstance(value, str)] if content else []
    if any(map(looks_like_injection, texts)):
        return replace(event, data=data.model_copy(update={"instructs": True}))
    return event
