"""Chooses the sentences of long turns that a context shows, when its budget is too small for them all.

It is a greedy choice of the most value for each token. A sentence's value is what it adds to those chosen
before it, times the chance that it answers the query.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from treemem_core.languages.common_words import is_common
from treemem_core.languages.passages import Span, questions, sentences
from treemem_core.languages.retractions import is_retraction
from treemem_core.languages.terms import word_terms
from treemem_core.languages.tokens import count_tokens
from treemem_schemas.api import Hit

# What a line costs beside its text: a date, a speaker and a citation.
_LINE_TOKENS = 15
# A turn of this many bytes is shown whole or not at all.
_SHORT_TURN_BYTES = 100
# A hit's chance falls with its rank, and by a factor of e for each so many points below the best score.
_POINTS_PER_E_FOLD = 3.0
_RANK_EXPONENT = 1.0
# The factors of a sentence's chance.
_HAS_QUERY_TERM = 2.5
_FOLLOWS_QUERY_TERM = 1.5
_HAS_NAME_OR_NUMBER = 1.8
_IS_ABOUT_THE_SPEAKER = 1.4
_IS_ABOUT_THE_LISTENER = 0.5
_IS_QUESTION = 0.3
_HAS_FEW_TERMS = 0.2
_FEW_TERMS = 3
# A sentence whose chance is below this share of its turn's best is not even used to fill the budget.
_MIN_SHARE_OF_BEST_SENTENCE = 0.05
# What a term adds, where a common one that is new adds 1.
_RARE_TERM = 1.5
_SHOWN_TERM = 0.3
_FIRST_PERSON = re.compile(r"\b(?:i|im|my|me|we|our|us)\b|我", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your|u)\b|[你您]", re.IGNORECASE)
_NAME_OR_NUMBER = re.compile(r"[a-z] [A-Z][a-z]|\d|《")


class _Sentence(NamedTuple):
    """A span of a hit's passage that is shown whole or not at all."""

    rank: int
    span: Span
    tokens: int
    terms: frozenset[str]
    chance: float


def is_long_turn(hit: Hit) -> bool:
    """Returns whether a hit is a turn of which a context may show only some sentences."""
    return hit.role is not None and len(hit.passage.encode()) > _SHORT_TURN_BYTES


def key_sentences(hits: Sequence[Hit], query_terms: Collection[str], max_tokens: float) -> list[str]:
    """Returns what to show of each hit's passage, within about `max_tokens` in all. "" means nothing."""
    if max_tokens <= _LINE_TOKENS:
        return [""] * len(hits)
    totals = accumulate(count_tokens(hit.passage) + _LINE_TOKENS for hit in hits)
    if all(total <= max_tokens for total in totals):
        return [hit.passage for hit in hits]
    speakers = word_terms(" ".join({hit.speaker for hit in hits if hit.speaker}))
    asked, best_score = frozenset(query_terms) - speakers, max(hit.score for hit in hits)
    by_hit = []
    for rank, hit in enumerate(hits):
        chance = math.exp((hit.score - best_score) / _POINTS_PER_E_FOLD) / (1 + rank) ** _RANK_EXPONENT
        by_hit.append(_sentences_of(hit, rank, chance, asked, speakers))
    chosen = _choose(by_hit, max_tokens)
    return [_join(hit.passage, sorted(chosen[rank])) for rank, hit in enumerate(hits)]


def _sentences_of(
    hit: Hit, rank: int, hit_chance: float, asked: frozenset[str], speakers: frozenset[str]
) -> list[_Sentence]:
    text, found, follows_a_match = hit.passage, [], False
    for start, stop in _spans(text) if is_long_turn(hit) else [(0, len(text))]:
        sentence = text[start:stop].strip()
        terms, chance = word_terms(sentence) - speakers, hit_chance
        if matches := not terms.isdisjoint(asked):
            chance *= _HAS_QUERY_TERM
        elif follows_a_match:
            chance *= _FOLLOWS_QUERY_TERM
        if _FIRST_PERSON.search(sentence):
            chance *= _IS_ABOUT_THE_SPEAKER
        elif _SECOND_PERSON.search(sentence):
            chance *= _IS_ABOUT_THE_LISTENER
        if _NAME_OR_NUMBER.search(sentence):
            chance *= _HAS_NAME_OR_NUMBER
        if len(terms) <= _FEW_TERMS and not matches:
            chance *= _HAS_FEW_TERMS
        if questions(sentence):
            chance *= _IS_QUESTION
        found.append(_Sentence(rank, (start, stop), count_tokens(sentence), terms, chance))
        follows_a_match = matches
    floor = _MIN_SHARE_OF_BEST_SENTENCE * max((sentence.chance for sentence in found), default=0.0)
    return [sentence for sentence in found if sentence.chance >= floor]


def _spans(text: str) -> list[Span]:
    """Returns the sentences of a text, each together with any retraction that follows it."""
    spans: list[Span] = []
    for start, stop in sentences(text):
        if spans and is_retraction(text[start:stop]):
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans


def _choose(by_hit: list[list[_Sentence]], tokens_left: float) -> dict[int, set[Span]]:
    """Returns the chosen spans by rank. A value in the heap may be stale, and is checked before use."""
    chosen: dict[int, set[Span]] = defaultdict(set)
    shown_terms: set[str] = set()

    def cost(sentence: _Sentence) -> int:
        return sentence.tokens + (0 if chosen[sentence.rank] else _LINE_TOKENS)

    def entry(sentence: _Sentence) -> tuple[float, _Sentence]:
        adds = sum(
            (_SHOWN_TERM if term in shown_terms else 1.0) * (1.0 if is_common(term) else _RARE_TERM)
            for term in sorted(sentence.terms)
        )
        return -sentence.chance * adds / max(cost(sentence), 1), sentence

    heap = sorted(entry(sentence) for hit_sentences in by_hit for sentence in hit_sentences)
    while heap:
        priority, sentence = heapq.heappop(heap)
        if sentence.span in chosen[sentence.rank] or cost(sentence) > tokens_left:
            continue
        if (current := entry(sentence))[0] > priority:
            heapq.heappush(heap, current)
            continue
        tokens_left -= cost(sentence)
        opens_a_line = not chosen[sentence.rank]
        chosen[sentence.rank].add(sentence.span)
        shown_terms |= sentence.terms
        for sibling in by_hit[sentence.rank] if opens_a_line else ():  # these no longer pay for the line
            heapq.heappush(heap, entry(sibling))
    return chosen


def _join(text: str, spans: list[Span]) -> str:
    """Returns these spans of a text, with an ellipsis for each gap between them."""
    pieces, position = [], spans[0][0] if spans else 0
    for start, stop in spans:
        pieces += ["… " if start > position else "", text[start:stop]]
        position = stop
    return "".join(pieces).strip()
