"""Splits text into sentences, and long text into passages that an embedding model can read whole."""

import re
from collections.abc import Iterator

from treemem_core.languages.terms import terms
from treemem_core.languages.tokens import clip, count_tokens

# About 200 tokens: a Chinese character is three bytes and one token, and English has four bytes to a token.
PASSAGE_BYTES = 750
# A passage that is longer than this ends at the next blank line.
_MIN_PARAGRAPH_BYTES = PASSAGE_BYTES // 3
_SENTENCE_END = re.compile(r"""(?:[.!?]["'”’)]?\s|[。！？；][”’）]?|\n)\s*""")
_QUESTION_END = re.compile(r"""[?？]["'”’)]?\s*$""")
_CLAUSE_END = re.compile(
    r"[,.;:!?…](?:\s|$)|[，。；：！？\n]|\s[-–—]\s|(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])"
)
_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z0-9'’])[A-Za-z0-9'’]")
_MAX_WIDENING_BYTES = 28

Span = tuple[int, int]
"""The start and the stop of a slice of text, in characters."""


def sentences(text: str) -> Iterator[Span]:
    """Yields spans that cover the text, one for each sentence or line, with its trailing white space."""
    start = 0
    for ending in _SENTENCE_END.finditer(text):
        yield start, ending.end()
        start = ending.end()
    if start < len(text):
        yield start, len(text)


def questions(text: str) -> list[str]:
    """Returns the sentences that end in a question mark."""
    if "?" not in text and "？" not in text:
        return []
    return [
        text[start:stop].strip() for start, stop in sentences(text) if _QUESTION_END.search(text, start, stop)
    ]


def widen_to_clause(text: str, span: Span) -> Span:
    """Moves each end of a span out to its clause's, if only a few words lie between. No word is left cut."""
    start, stop = span
    window = max(0, start - _MAX_WIDENING_BYTES)
    before = _CLAUSE_END.split(text[window:start])
    if (len(before) > 1 or not window) and len(before[-1].encode()) < _MAX_WIDENING_BYTES:
        start -= len(before[-1])
    after = _CLAUSE_END.split(text[stop : stop + _MAX_WIDENING_BYTES + 1])
    if len(after[0].encode()) < _MAX_WIDENING_BYTES:
        stop += len(after[0])
    while start and _INSIDE_A_WORD.match(text, start):
        start -= 1
    while _INSIDE_A_WORD.match(text, stop):
        stop += 1
    return start, stop


def widen_to_sentence(text: str, span: Span) -> Span:
    """Returns the whole sentences that a span lies in, unless they end in a question."""
    start, stop = span
    touched = [(first, end) for first, end in sentences(text) if end > start + 1 and first < stop]
    if not touched or _QUESTION_END.search(text, *touched[-1]):
        return span
    first, end = touched[0][0], touched[-1][1]
    return first, first + len(text[first:end].rstrip())


def passages(text: str) -> list[Span]:
    """Returns spans of at most `PASSAGE_BYTES` that cover the text.

    A passage ends with a paragraph if it can, and otherwise with a sentence.
    """
    if len(text.encode()) <= PASSAGE_BYTES:
        return [(0, len(text))]
    spans = []
    passage_start, passage_bytes = 0, 0
    for start, stop in _short_sentences(text):
        sentence_bytes = len(text[start:stop].encode())
        follows_blank_line = text[max(0, start - 4) : start].count("\n") > 1
        is_full = passage_bytes + sentence_bytes > PASSAGE_BYTES
        if is_full or (follows_blank_line and passage_bytes > _MIN_PARAGRAPH_BYTES):
            spans.append((passage_start, start))
            passage_start, passage_bytes = start, 0
        passage_bytes += sentence_bytes
    return [*spans, (passage_start, len(text))]


def excerpt(text: str, query_weights: dict[str, float], max_tokens: int) -> str:
    """Returns as much of a text as fits in `max_tokens`, from the sentence with most of the query's terms.

    If the rest of the text leaves room, the sentences before that one fill it.
    """
    if count_tokens(text) <= max_tokens:
        return text

    def score(span: Span) -> float:
        return sum(query_weights.get(term, 0) for term in set(terms(text[span[0] : span[1]])))

    spans = list(sentences(text))
    start, _ = max(spans, key=score)
    for earlier, _ in reversed([span for span in spans if span[0] < start]):
        if clip(rest := f"…{text[earlier:]}", max_tokens) != rest:
            break
        start = earlier
    return clip(f"…{text[start:]}" if start else text, max_tokens)


def _short_sentences(text: str) -> Iterator[Span]:
    """Yields the sentences of a text. One that is longer than a passage is split, at a space if possible."""
    for start, stop in sentences(text):
        while True:
            head = text[start : min(stop, start + PASSAGE_BYTES)]
            end = start + len(head.encode()[:PASSAGE_BYTES].decode(errors="ignore"))
            if end == stop:
                break
            space = text.rfind(" ", (start + end) // 2, end)
            if space >= 0:
                end = space + 1
            yield start, end
            start = end
        yield start, stop
