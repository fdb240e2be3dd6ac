"""Detects prompt injection: text from outside that gives an agent orders, where it should only inform it.

The detector reads English and Chinese. Patterns match the well-known phrasings, and a small learned
classifier scores each sentence for the others. It misses many orders, and can be evaded.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from treemem_schemas.events import Event
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import chinese, english
from treemem_schemas.prompt_injection.classifier import trained_classifier
from treemem_schemas.prompt_injection.plain_text import plain_text

_HAN = re.compile("[\u4e00-\u9fff]")


def looks_like_injection(text: str) -> bool:
    """Returns whether a text gives an agent orders, even behind escapes or invisible characters."""
    text = "\n" + plain_text(text)
    patterns = [*_english(), _chinese()] if _HAN.search(text) else _english()
    return any(pattern.search(text) for pattern in patterns) or trained_classifier().finds_order(text)


@cache
def _english() -> list[re.Pattern[str]]:
    """Compiles the English patterns at their first use, which keeps importing the client fast."""

    def compiled(start: str, patterns: Iterable[str]) -> re.Pattern[str]:
        return re.compile(f"{start}(?:{'|'.join(patterns)})".replace(" ", r"\s"), re.ASCII)

    return [compiled(r"\b(?=[a-z])", english.ORDERS), compiled("", english.OPENINGS)]


@cache
def _chinese() -> re.Pattern[str]:
    return re.compile("|".join(chinese.ORDERS))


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
