"""Turns the spans that the reading model marks into spans that are whole statements."""

import re
from collections.abc import Iterator

from treemem_core.extraction.readings import Statement
from treemem_core.languages.passages import Span, widen_to_clause, widen_to_sentence

# Words that name someone or something, and say nothing of it.
_ONLY_A_SUBJECT = re.compile(r"\W*(?:my|our)(?: [\w-]+){1,2}\W*", re.IGNORECASE)
_AND = re.compile(r"\s*(?:and|&)\s*", re.IGNORECASE)
_ONLY_A_NOUN = re.compile(r"\W*(?:my|our) [\w-]+\W*", re.IGNORECASE)
# A clause that leaves its meaning to the one before it, as in "…, my dad is" and "…，治抑郁的".
_ELLIPSIS = re.compile(r"(?:\b(?:is|are|am|was|were|do|does|did|has|have|can|will)|的)\W*$", re.IGNORECASE)
# A clause that names what the one before it introduced, as in "我养了一只狗，叫豆包".
_NAMING = re.compile(r"\W*(?:called |named |(?:名字?|小名)?叫)", re.IGNORECASE)
_MAX_GAP_CHARS = 8


def whole_spans(
    text: str, statements: list[Statement], to_sentences: bool
) -> Iterator[tuple[Span, Statement]]:
    """Yields each statement of a passage with its span, after joining the parts that cannot stand alone.

    The model's span may leave out a date or a last word, so it is widened to its clause, or with
    `to_sentences` to its sentence, unless that reaches another.
    """
    joined = _joined(text, statements)
    edges = [0, *(edge for span, _ in joined for edge in span), len(text)]
    for number, ((start, stop), statement) in enumerate(joined):
        for widen in (widen_to_clause, widen_to_sentence) if to_sentences else (widen_to_clause,):
            wide_start, wide_stop = widen(text, (start, stop))
            start = wide_start if wide_start >= edges[2 * number] else start
            stop = wide_stop if wide_stop <= edges[2 * number + 3] else stop
        if not _ONLY_A_NOUN.fullmatch(text, start, stop):
            yield (start, stop), statement


def _joined(text: str, statements: list[Statement]) -> list[tuple[Span, Statement]]:
    """Joins the two subjects of one verb, and an elliptical clause with the one that it depends on."""
    joined: list[tuple[Span, Statement]] = []
    for statement in statements:
        start, stop = int(statement.record["start"]), int(statement.record["stop"])
        if joined:
            (last_start, last_stop), last = joined[-1]
            follows_a_subject = _ONLY_A_SUBJECT.fullmatch(text, last_start, last_stop)
            if follows_a_subject and _AND.fullmatch(text, last_stop, start):
                joined[-1] = (last_start, stop), statement
                continue
            is_dependent = _ELLIPSIS.search(text, start, stop) or _NAMING.match(text, start, stop)
            if start - last_stop <= _MAX_GAP_CHARS and is_dependent:
                joined[-1] = (last_start, stop), last
                continue
        joined.append(((start, stop), statement))
    return joined
