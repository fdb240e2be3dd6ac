"""Cuts text into sentences, and long text into passages that an embedding model can read whole."""

import re
from collections.abc import Iterator

from treemem_core.languages.terms import query_terms, terms
from treemem_core.languages.tokens import clip, count_tokens

# About 200 tokens: a Chinese character is three bytes and one token, and English has four bytes to a token.
PASSAGE_BYTES = 750
Span = tuple[int, int]
_ENDS = re.compile(r"""(?:[.!?]["'”’)]?\s|[。！？；][”’）]?|\n)\s*""")
_QUESTION = re.compile(r"""[?？]["'”’)]?\s*$""")


def sentences(text: str) -> Iterator[Span]:
    start = 0
    for end in _ENDS.finditer(text):
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def questions(text: str) -> list[str]:
    if "?" not in text and "？" not in text:
        return []
    return [text[a:b].strip() for a, b in sentences(text) if _QUESTION.search(text, a, b)]


def passages(text: str) -> list[Span]:
    """Spans that cover the text. One ends at a paragraph's end if it can, and else at a sentence's."""
    if len(text.encode()) <= PASSAGE_BYTES:
        return [(0, len(text))]
    found, start, size = [], 0, 0
    for a, b in _pieces(text):
        more = len(text[a:b].encode())
        new_paragraph = size > PASSAGE_BYTES // 3 and text[max(0, a - 4) : a].count("\n") > 1
        if size and (size + more > PASSAGE_BYTES or new_paragraph):
            found.append((start, a))
            start, size = a, 0
        size += more
    return [*found, (start, len(text))]


def excerpt(text: str, query: str, tokens: int) -> str:
    """As much of a passage as fits, from its sentence that has most of the query's words."""
    if count_tokens(text) <= tokens:
        return text
    wanted = query_terms(query)
    start, _ = max(sentences(text), key=lambda s: sum(wanted.get(t, 0) for t in {*terms(text[s[0] : s[1]])}))
    return clip("…" * bool(start) + text[start:], tokens)


def _pieces(text: str) -> Iterator[Span]:
    """Sentences, with one that is longer than a passage cut at spaces."""
    for start, stop in sentences(text):
        while True:
            head = text[start : min(stop, start + PASSAGE_BYTES)]
            end = start + len(head.encode()[:PASSAGE_BYTES].decode(errors="ignore"))
            if end == stop:
                break
            end = text.rfind(" ", (start + end) // 2, end) + 1 or end
            yield start, end
            start = end
        yield start, stop
