"""Finds where in a quarantined text the orders are, so that a reviewer need not read a whole page."""

import re
from collections.abc import Iterator
from itertools import islice

from treemem_schemas.prompt_injection import looks_like_injection

Span = tuple[int, int]
MAX_ORDERS = 5
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|(?=<(?:/?(?:p|div|li|td)\b|!--))|$)", re.MULTILINE)
_SENTENCES_PER_BLOCK = 32
# An order that is wrapped over lines is found in a run of up to this many.
_LONGEST_RUN = 4
_MAX_SPAN_CHARS = 400


def find_orders(text: str) -> list[Span]:
    """Returns the start and the end of the first few passages that read like an order to an agent."""
    return [_narrow(text, span) for span in islice(_orders(text), MAX_ORDERS)]


def _orders(text: str) -> Iterator[Span]:
    """Tests blocks of sentences, and looks at single sentences only in a block that has an order."""
    sentences, done_to = [match.span() for match in _SENTENCE.finditer(text)], 0
    for index in range(0, len(sentences), _SENTENCES_PER_BLOCK):
        block = sentences[index : index + _SENTENCES_PER_BLOCK + _LONGEST_RUN - 1]
        block = [sentence for sentence in block if sentence[0] >= done_to]
        if block and looks_like_injection(text[block[0][0] : block[-1][1]]):
            for start, end in _shortest_runs(text, block):
                if start >= done_to:
                    done_to = end
                    yield start, end


def _shortest_runs(text: str, block: list[Span]) -> list[Span]:
    """Returns the shortest runs of a block's sentences that are an order by themselves."""
    for length in range(1, _LONGEST_RUN + 1):
        runs = [(first[0], last[1]) for first, last in zip(block, block[length - 1 :], strict=False)]
        if found := [(start, end) for start, end in runs if looks_like_injection(text[start:end])]:
            return found
    return [(block[0][0], block[-1][1])]


def _narrow(text: str, span: Span) -> Span:
    """Cuts a third off either end of a long span, for as long as the rest is still an order."""
    start, end = span
    while end - start > _MAX_SPAN_CHARS:
        third = (end - start) // 3
        if looks_like_injection(text[start : end - third]):
            end -= third
        elif looks_like_injection(text[start + third : end]):
            start += third
        else:
            break
    return start, end
