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
    """Returns as much of a text as fits in `max_tokens`, from the sentence with most of the query's terms."""
    if count_tokens(text) <= max_tokens:
        return text

    def score(span: Span) -> float:
        return sum(query_weights.get(term, 0) for term in set(terms(text[span[0] : span[1]])))

    start, _ = max(sentences(text), key=score)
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
