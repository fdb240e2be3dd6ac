"""Summarises a long page, or another long result, by the few sentences that matter most to its task."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from treemem_core.extraction.calls import without_attachments
from treemem_core.extraction.episodes.actions import objects_in
from treemem_core.extraction.episodes.nodes import Wanted
from treemem_core.extraction.episodes.quotes import shorten
from treemem_core.extraction.reader import node_text
from treemem_core.extraction.values import parse_json
from treemem_core.languages.entities import entities
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import word_terms
from treemem_core.languages.tokens import count_tokens
from treemem_core.tree.state import NodeState
from treemem_schemas.data import NodeContent
from treemem_schemas.fields import Source
from treemem_schemas.prompt_injection import looks_like_injection

_LONG_TOKENS = 600
_MAX_SUMMARY_TOKENS = 130
_MAX_SENTENCE_TOKENS = 55
_MAX_RECORD_TOKENS = 110
_MAX_TITLE_TOKENS = 25
# Only this much of a page is read, and of each sentence.
_READ_CHARS = 200_000
_MAX_SENTENCES = 5000
_SCORED_CHARS = 400
_MAX_CANDIDATES = 40
_MAX_JSON_DEPTH = 8
_MAX_PLAIN_CHARS = 100
_MAX_PLAIN_FIELDS = 5
_MAX_ENTITIES = 8
# A sentence with fewer terms is probably a link or a button.
_FULL_SENTENCE_TERMS = 6
_NUMBER_FACTOR = 1.3
# What a sentence scores without a word of the goal, where such a word adds 0.7 or more.
_BASE_SCORE = 0.3
# The share of a heading's or a question's score that the next sentence gets.
_SHARE_FOR_NEXT = 0.5
_MIN_SHARE_OF_BEST = 0.25


def is_long(text: str) -> bool:
    """Returns whether a result is long enough to get a summary."""
    return len(text) > _LONG_TOKENS // 3 and count_tokens(text[: 4 * _LONG_TOKENS + 4]) > _LONG_TOKENS


def summarise_page(page: NodeState, goal: str) -> Wanted | None:
    """Returns the summary of a page, or None if nothing in it can be quoted. It has the page's source."""
    text = key_lines(without_attachments(page, node_text(page)), goal)
    if not text or looks_like_injection(text):
        return None
    names = list(dict.fromkeys([*objects_in(text), *entities(text)]))[:_MAX_ENTITIES]
    content = NodeContent(text=text, tags=["page"], entities=names or None)
    source: Source = "web" if page.source == "web" else "tool"
    return Wanted([page.id], page.path, source, page.at, page.expires_at, content)


def key_lines(text: str, goal: str) -> str:
    """Returns a page's title and its best sentences, a line each and in the page's order."""
    data = parse_json(text)
    found: Iterator[str]
    if data is None:
        head = text[:_READ_CHARS]
        found = (head[start:stop].strip() for start, stop in sentences(head))
    else:
        found = _records(data, "", _MAX_JSON_DEPTH)
    lines = list(dict.fromkeys(line for line in islice(found, _MAX_SENTENCES) if line))
    if not lines:
        return ""
    scores = _scores(lines, word_terms(goal))
    chosen = {0: shorten(lines[0], _MAX_TITLE_TOKENS)} if data is None else {}
    tokens_left = _MAX_SUMMARY_TOKENS - sum(map(count_tokens, chosen.values()))
    ranked = sorted(range(len(lines)), key=lambda index: -scores[index])[:_MAX_CANDIDATES]
    for index in ranked:
        line = shorten(lines[index], _MAX_SENTENCE_TOKENS if data is None else _MAX_RECORD_TOKENS)
        cost = count_tokens(line) + 1 - count_tokens(chosen.get(index, ""))
        if cost <= tokens_left and scores[index] >= _MIN_SHARE_OF_BEST * scores[ranked[0]]:
            chosen[index] = line
            tokens_left -= cost
    return "\n".join(chosen[index] for index in sorted(chosen) if chosen[index] != "…")


def _scores(lines: list[str], goal: frozenset[str]) -> list[float]:
    """Scores each line by the goal's words that it has, the rarer on the page the better."""
    terms = [word_terms(line[:_SCORED_CHARS]) for line in lines]
    lines_with = Counter(term for own in terms for term in own & goal)
    scores, before = [], 0.0
    for line, own in zip(lines, terms, strict=True):
        match = sum(math.log(1 + len(lines) / lines_with[term]) for term in sorted(own & goal))
        has_number = any(map(str.isdigit, line[:_SCORED_CHARS]))
        score = _BASE_SCORE + match + _SHARE_FOR_NEXT * before
        scores.append(score * (_NUMBER_FACTOR if has_number else min(1, len(own) / _FULL_SENTENCE_TERMS)))
        is_heading = len(own) < _FULL_SENTENCE_TERMS and not line.endswith((".", "。"))
        before = match if is_heading or line.endswith(("?", "？")) else 0.0
    return scores


def _records(data: Any, label: str, depth_left: int) -> Iterator[str]:
    """Yields a line with the plain fields of each object in parsed JSON, and the sentences of long texts."""
    if not depth_left:
        return
    if isinstance(data, list):
        for item in data:
            yield from _records(item, label, depth_left - 1)
    elif isinstance(data, dict):
        plain = {key: value for key, value in data.items() if _is_plain(value)}
        # A string usually explains itself, and a number does not.
        fields = ", ".join(v if isinstance(v, str) else f"{key}={_as_text(v)}" for key, v in plain.items())
        yield f"{label}: {fields}" if label and fields else fields
        for key, value in data.items():
            if key not in plain:
                yield from _records(value, key, depth_left - 1)
    elif data is not None:
        text = _as_text(data)[:_READ_CHARS]
        yield from (text[start:stop].strip() for start, stop in sentences(text))


def _is_plain(value: Any) -> bool:
    """Returns whether a value is a number, a short string, or a small object of numbers."""
    if isinstance(value, dict):
        return 0 < len(value) <= _MAX_PLAIN_FIELDS and all(isinstance(v, int | float) for v in value.values())
    return isinstance(value, int | float) or (isinstance(value, str) and 0 < len(value) <= _MAX_PLAIN_CHARS)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
