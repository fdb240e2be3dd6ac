"""Writes summaries without a model, and makes any summary keep its inputs' numbers and identifiers."""

import math
from collections import Counter
from typing import NamedTuple

from treemem_core.extraction.values import values_in
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import terms
from treemem_core.languages.tokens import is_chinese

# A summary keeps this share of its inputs, within these bounds. So short inputs are kept whole.
_KEPT_SHARE = 0.25
_MIN_SUMMARY_CHARS = 1500
_MAX_SUMMARY_CHARS = 4000
_SCORED_SENTENCE_CHARS = 400
_SCORE_PER_VALUE = 5


class _Sentence(NamedTuple):
    """A sentence that the summary may quote. `line_number` is the index of the text that it came from."""

    line_number: int
    author: str
    text: str


def extractive(lines: list[tuple[str, str]]) -> str:
    """Summarises pairs of an author and a text by their best sentences, and then their other exact values."""
    summary = best_sentences(lines, _MIN_SUMMARY_CHARS, _MAX_SUMMARY_CHARS)
    return with_all_values(summary, [text for _, text in lines])


def best_sentences(lines: list[tuple[str, str]], min_chars: int, max_chars: int) -> str:
    """Returns the most informative sentences of pairs of an author and a text, in the original order.

    A sentence scores by its rare words and its exact values, relative to its length.
    """
    candidates = [
        _Sentence(line_number, author, text[start:stop].strip())
        for line_number, (author, text) in enumerate(lines)
        for start, stop in sentences(text)
    ]
    words = [set(terms(sentence.text[:_SCORED_SENTENCE_CHARS])) for sentence in candidates]
    sentences_with = Counter(word for sentence_words in words for word in sentence_words)

    def score(index: int) -> float:
        text = candidates[index].text
        rarity = sum(math.log(1 + len(candidates) / sentences_with[word]) for word in words[index])
        return (rarity + _SCORE_PER_VALUE * len(values_in(text, names=True))) / math.sqrt(len(text) + 20)

    total_chars = sum(len(sentence.text) for sentence in candidates)
    chars_left = max(min_chars, min(_KEPT_SHARE * total_chars, max_chars))
    chosen: dict[tuple[str, str], int] = {}
    for index in sorted(range(len(candidates)), key=score, reverse=True):
        _, author, text = candidates[index]
        if text and len(text) <= chars_left and (author, text) not in chosen:
            chosen[author, text] = index
            chars_left -= len(text)

    kept_lines: dict[int, list[str]] = {}
    for line_number, author, text in (candidates[index] for index in sorted(chosen.values())):
        kept_lines.setdefault(line_number, [f"{author}:"] if author else []).append(text)
    return "\n".join(map(" ".join, kept_lines.values()))


def with_all_values(summary: str, texts: list[str]) -> str:
    """Appends to a summary, on a line of their own, the exact values of `texts` that it lacks."""
    present = {value.text for value in values_in(summary)}
    wanted = dict.fromkeys(value.text for text in texts for value in values_in(text))
    missing = [value for value in wanted if value not in present]
    if not missing:
        return summary
    return f"{summary}\n{'另见：' if is_chinese(texts) else 'Also: '}{'; '.join(missing)}".strip()
