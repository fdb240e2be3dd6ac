"""Rewrites a span of a turn as a statement that can be understood without its conversation.

The span gets back what it left to its context: the statement that it corrects, the subject of the clause
before it, the question that it answers, and what its pronouns refer to. Each is supplied only when one
reading clearly fits, because a wrong one would make a false fact.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from treemem_core.languages import rules
from treemem_core.languages.standalone import chinese, english
from treemem_core.languages.standalone.context import Context, EarlierTurn
from treemem_core.languages.standalone.corrections import corrected_statement
from treemem_core.languages.terms import has_content_words

__all__ = ["EarlierTurn", "Standalone", "stand_alone"]

# A longer span is taken to explain itself. The bound also caps the time that the patterns can take.
_MAX_REWRITTEN_CHARS = 500
_HAN = re.compile(r"[\u3400-\u9fff]")
_LOWER_CASE_WORD = re.compile(r"[a-z'’]+(?![\w./@-])")
_EDGE = " ,;:.!?…~～，。；：！？、—–"
# An emoji, a smiley, or a sticker such as [捂脸]. It is matched against the last few characters only.
_LAST_EMOJI = re.compile(
    r"(?:[\u200d\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]|(?<!\S)[:;]-?[()DP]|\[[\u4e00-\u9fff]{1,3}\]| -)$"
)
_EMOJI_CHARS = 5


@dataclass(frozen=True)
class Standalone:
    """A statement in words that stand alone."""

    text: str
    at: datetime
    """When it became true."""
    expires_at: datetime | None
    used: tuple[int, ...]
    """The indexes of the earlier turns that it took words from, in order."""
    unresolved: bool
    """Whether it still has a pronoun or a demonstrative that matters, and that nothing explains."""


class _Language(Protocol):
    """The steps for one language, which the modules `english` and `chinese` provide."""

    def without_fillers(self, text: str) -> str: ...
    def with_lost_subject(self, text: str, context: Context) -> str | None: ...
    def with_question(self, text: str, context: Context) -> str | None: ...
    def with_referents(self, text: str, context: Context) -> str: ...
    def says_nothing(self, text: str) -> bool: ...


def stand_alone(
    turn_text: str,
    start: int,
    stop: int,
    earlier: Sequence[EarlierTurn],
    said_at: datetime,
    speaker: str | None,
) -> Standalone | None:
    """Returns `turn_text[start:stop]` as a statement that stands alone, or None if it has no meaning left.

    Args:
        turn_text: The whole turn.
        start: Where the span starts.
        stop: Where it stops.
        earlier: The turns just before this one in its conversation, oldest first. The last four are read.
            Leave out those from another sitting, whose people a pronoun seldom means.
        said_at: When the turn was said, in the speaker's zone, as `local_time.said_at` gives it.
        speaker: The speaker's name, if the turn has one.
    """
    context = Context(turn_text, start, stop, earlier, speaker)
    text = _trimmed(" ".join(turn_text[start:stop].split()))
    language: _Language = english
    if _HAN.search(text) or (" " not in text and _HAN.search(context.before + context.after)):
        language = chinese
    if 0 < len(text) <= _MAX_REWRITTEN_CHARS:
        tidy = _trimmed(language.without_fillers(text))
        context.before += text[: max(0, text.find(tidy))]  # a leading "and" still shows a shared subject
        text = tidy
        if corrected := corrected_statement(text, context):
            text = _trimmed(language.without_fillers(corrected))
        elif text:
            text = language.with_lost_subject(text, context) or language.with_question(text, context) or text
        text = language.with_referents(text, context)
        if context.unresolved and language.says_nothing(text):
            return None
    if not has_content_words(text):
        return None
    text, at, expires_at = rules.place_in_time(text, said_at)
    if language is english and _LOWER_CASE_WORD.match(text):
        text = text[0].upper() + text[1:]
    return Standalone(text, at, expires_at, tuple(sorted(context.used)), context.unresolved)


def _trimmed(text: str) -> str:
    """Returns the text without punctuation at its ends, or emoji at its end. ".NET" keeps its dot."""
    stop = len(text)
    while stop:
        if text[stop - 1] in _EDGE:
            stop -= 1
        elif emoji := _LAST_EMOJI.search(text, max(0, stop - _EMOJI_CHARS), stop):
            stop = emoji.start()
        else:
            break
    text = text[:stop]
    return text if re.match(r"[.~]\w", text) else text.lstrip(_EDGE)
