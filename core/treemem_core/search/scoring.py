"""Scores every passage of a space against a query. docs/recall.md gives the reasons and the figures.

A score is a linear model: the sum of each feature times its weight in `FEATURE_WEIGHTS`. The two main
features are BM25 (`words`) and the similarity of embeddings (`meaning`). Every array here has one value for
each place of the index's `Layout`.
"""

import math
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from treemem_core.languages.periods import Period
from treemem_core.languages.terms import terms
from treemem_core.search import tuning
from treemem_core.search.index import Index, to_days
from treemem_core.search.layout import NEIGHBOUR_OFFSETS, Array, Layout, parts_of, shifted
from treemem_core.search.query import Query

# What one unit of each feature adds to a score. `Hit.why` sums the features by the name before the dot.
FEATURE_WEIGHTS = {
    "words": 3.0,  # BM25
    "meaning": 0.4,  # the cosine with the query, as a z-score
    "neighbours.words": 3.0,  # terms of the query that only the turns nearby have
    "neighbours.meaning": 0.11,  # how close the turns nearby are in meaning
    "neighbours.question": 0.2,  # the match of the question that this turn answers
    "neighbours.burst": 1.0,  # it is part of a remark that was typed as several turns; see links.py
    "branch": 0.4,  # the best match in the same session, or on the same path
    "speaker": 2.6,  # the query names its speaker
    "time.said": 4.0,  # it was said in the period asked about
    "time.mentioned": 1.3,  # it speaks of that period
    "time.when": 2.3,  # the query asks when, and it gives a time
    "detail.specifics": 1.2,  # it has names and numbers
    "detail.questioning": -2.3,  # it is itself a question
    "detail.opening": 1.2,  # it comes early in its session
    "detail.second_hand": -3.0,  # it is an extracted fact whose turn matches about as well
    "detail.idle": -0.4,  # it is a turn that gave no memory, where meaning has to decide
    "detail.reply": -1.5,  # it is the assistant's turn
    "id": 100.0,  # the query is its key or its id
    "entity": 1.0,  # hops.py explains this one, and links.py the next two
    "newer": 1.0,
    "outdated": -0.5,
}
# BM25's usual parameters: how soon repeats of a term stop counting, and how much a passage's length counts.
_BM25_K1 = 0.8
_BM25_B = 0.5
_MAX_WORDS_FEATURE = 1.4
# IDF is worked out as if there were at least this many passages, so a tiny space scores as a large one does.
_MIN_CORPUS_PASSAGES = 100
# The least similarity that counts as a match by meaning, in standard deviations above unrelated texts.
_MIN_RELATED_Z_SCORE = 1.5
# People tell of an event in the days after it. The credit for that starts at this share, and then decays.
_TOLD_LATER_SHARE = 0.7
_TOLD_WITHIN_DAYS = 7
# The share of the time features that a passage gets when it matches by its time and by nothing else.
_OFF_SUBJECT_SHARE = 0.3
_HALF_YEAR_DAYS = 182
_MAX_HALF_YEARS = 100


@dataclass(frozen=True)
class Scores:
    """Holds each feature's values. Every passage has them, but one that has not `matched` is only noise."""

    features: dict[str, Array]
    matched: Array

    def total(self) -> Array:
        """Returns each passage's score."""
        total = np.zeros(len(self.matched), np.float32)
        for name, values in self.features.items():
            total += FEATURE_WEIGHTS[name] * values
        return total

    def explain(self, places: list[int]) -> list[dict[str, float]]:
        """Returns, for each of these places, what each signal adds to its score. That becomes `Hit.why`."""
        shares: dict[str, Array] = {}
        for name, values in self.features.items():
            signal = name.partition(".")[0]
            share = FEATURE_WEIGHTS[name] * values.take(places).astype(float)
            shares[signal] = shares.get(signal, 0.0) + share
        return [dict(zip(shares, row, strict=True)) for row in np.array([*shares.values()]).T.tolist()]


class LexicalScores(NamedTuple):
    """Holds the features that need no vector."""

    searchable: Array
    """Whether the request may see the passage, given its status and its times."""
    in_statistics: Array
    """Whether the passage counts in averages. An extracted fact or an overview would count a turn twice."""
    words: Array
    neighbour_words: Array
    matched: Array


class TermMatch(NamedTuple):
    """Holds the BM25 scores of one of the query's terms, at the searchable places that have it."""

    places: Array
    scores: Array
    idf: float
    is_hint: bool
    """Whether the term is too light to make a passage a match."""


def term_matches(index: Index, query: Query, searchable: Array) -> list[TermMatch]:
    """Computes BM25 for each term of the query that a searchable passage has."""
    corpus, lengths, matches = index.corpus, index.layout["length"], []
    corpus_size, mean_length = max(corpus.size, _MIN_CORPUS_PASSAGES), max(corpus.mean_length, 1.0)
    for term, weight in query.terms.items():
        places, frequencies = index.postings(term, query.other_forms.get(term, ()))
        places, frequencies = places[is_searchable := searchable[places]], frequencies[is_searchable]
        if len(places) == 0:
            continue
        passage_count = max(int(np.count_nonzero(corpus.includes[places])), 1)
        idf = weight * math.log(1 + (corpus_size - passage_count + 0.5) / (passage_count + 0.5))
        saturation = _BM25_K1 * (1 - _BM25_B + _BM25_B * lengths[places].astype(np.float32) / mean_length)
        scores = (idf * frequencies / (frequencies + saturation)).astype(np.float32)
        matches.append(TermMatch(places, scores, idf, weight < 1))
    return matches


def words_scale(matches: list[TermMatch], highest_bm25: float) -> float:
    """Returns what BM25 is divided by. Without it, a long query would drown every other signal."""
    return max(math.sqrt(sum(match.idf for match in matches)), highest_bm25 / _MAX_WORDS_FEATURE) or 1.0


def lexical_scores(index: Index, matches: list[TermMatch], searchable: Array) -> LexicalScores:
    """Sums each passage's BM25, and what it gains from terms that its neighbours match better.

    For that gain, each term's score spreads to the neighbours, and a passage keeps the highest that it gets.
    """
    layout, in_statistics = index.layout, index.corpus.includes
    bm25, with_neighbours, spread = layout.zeros(), layout.zeros(), layout.zeros()
    matched = np.zeros(layout.size, bool)
    for places, term_scores, _, is_hint in matches:
        bm25[places] += term_scores
        matched[places] |= not is_hint

        spread[places] = term_scores
        neighbours = (places + NEIGHBOUR_OFFSETS[:, None]).clip(0, layout.size - 1).ravel()
        passed_on = layout.neighbour_shares.take(places, axis=1) * term_scores
        np.maximum.at(spread, neighbours, passed_on.ravel())
        # A rare term touches only the places that it reached, so that the time grows with the postings,
        # and not with terms times passages. For a common term, the whole array is quicker.
        touched = np.concatenate([places, neighbours]) if len(neighbours) < layout.size // 10 else slice(None)
        with_neighbours[touched] += spread[touched]
        spread[touched] = 0
    scale = words_scale(matches, float(bm25[in_statistics].max()))
    neighbour_gain = (with_neighbours - bm25) / scale
    return LexicalScores(searchable, in_statistics, bm25 / scale, neighbour_gain, matched)


def score(
    index: Index, query: Query, lexical: LexicalScores, similarity: Array | None, is_tuned: bool = False
) -> Scores:
    """Computes all the features but those of hops.py and links.py, and decides which passages have matched.

    `similarity` holds z-scores, with NaN where a passage has no vector. It is None if the query has none.
    `is_tuned` says that it comes from the default model.
    """
    layout, (searchable, in_statistics, words, neighbour_words, matched) = index.layout, lexical
    features = {"words": words, "neighbours.words": neighbour_words}
    direct_match = FEATURE_WEIGHTS["words"] * words
    if similarity is not None and not query.is_only_about_a_time:
        lacks_vector = np.isnan(similarity)
        meaning = np.where(lacks_vector | ~searchable, 0.0, similarity)
        # Among many texts some lie close to any query by chance, and the highest z-score that chance gives
        # grows with the root of the logarithm of their number. If no word matches, the best must pass that.
        chance_level = max(_MIN_RELATED_Z_SCORE, math.sqrt(0.7 * math.log(layout.space_size)))
        if matched.any() or meaning.max() >= chance_level:
            matched |= meaning >= related_from(meaning, is_tuned)
        # A passage that awaits its vector must not lose for that alone, so its words stand in for it.
        if lacks_vector.any():
            meaning = np.where(lacks_vector, meaning.max() * words / max(words.max(), 1e-9), meaning)
        features["meaning"] = meaning
        typical = _median(meaning[in_statistics & layout.is_sampled])
        features["neighbours.meaning"] = layout.from_neighbours(meaning - typical)
        if is_tuned:
            features |= _tuned_features(index, query, features)
        direct_match = direct_match + FEATURE_WEIGHTS["meaning"] * meaning
    features["neighbours.question"] = shifted(direct_match, 1) * layout.after_question
    features["branch"] = layout.branch_max(direct_match)
    matched |= layout.from_neighbours(matched) >= 0.5  # a close neighbour of a match has matched too

    features |= own_features(index, query, matched) | constant_features(layout)
    features |= _second_hand_feature(index, words, searchable)
    return Scores(features, matched & searchable)


def related_from(z_scores: Array, is_tuned: bool) -> float:
    """Returns the least of a query's z-scores that is a match by meaning."""
    return tuning.related_from(z_scores.max()) if is_tuned else _MIN_RELATED_Z_SCORE


def own_features(index: Index, query: Query, matched: Array) -> dict[str, Array]:
    """Computes the features of a passage's speaker, time and id, and adds what they match to `matched`."""
    layout, features = index.layout, {}
    on_subject = matched.copy()
    if query.speakers:
        features["speaker"] = _speaker_feature(index, query.speakers)
        matched |= features["speaker"] > 0
    if query.periods:
        said, mentioned = _time_features(index, query.periods)
        said[layout["document"]] = 0  # a document tells nothing of the day on which it was added
        if query.looks_ahead:  # "what is on today?" is answered by plans for today, whenever they were made
            said[:] = mentioned
        matched |= (said >= 1) | (mentioned >= 1)
        # Being of the right day must not put a passage above those that are on the query's subject.
        if on_subject.any():
            for part in parts_of(layout.size):
                share = np.where(on_subject[part], np.float32(1), np.float32(_OFF_SUBJECT_SHARE))
                said[part] *= share
                mentioned[part] *= share
        features |= {"time.said": said, "time.mentioned": mentioned}
    if len(named := index.places_named(query.text)):
        features["id"] = layout.zeros()
        features["id"][named] = 1
        matched[named] = True
    if query.asks_when:
        features["time.when"] = layout["timed"].astype(np.float32)
    return features


def constant_features(layout: Layout) -> dict[str, Array]:
    """Returns the features that are the same for every query."""
    return layout.detail_features | {"detail.reply": layout["reply"].astype(np.float32)}


def _median(values: Array) -> float:
    """Returns the median, and reorders `values`. It partitions once, where `np.median` does several times."""
    if len(values) == 0:
        return 0.0
    low, high = (len(values) - 1) // 2, len(values) // 2
    values.partition(high)
    return float(values[high] + values[: low + 1].max()) / 2 if low < high else float(values[high])


def _speaker_feature(index: Index, speakers: list[str]) -> Array:
    """Returns 1 for the passages of the speaker who is named first, and 0.5 for those of the others.

    A passage with no speaker, such as a memory, counts as someone's if it has the longest term of their name.
    """
    speaker_codes = index.layout["speaker"]
    feature = index.layout.zeros()
    for group, share in ((speakers[1:], 0.5), (speakers[:1], 1.0)):
        feature[np.isin(speaker_codes, [index.code_of(speaker) for speaker in group])] = share
        for term in {term for speaker in group for term in sorted(terms(speaker), key=len)[-1:]}:
            places, _ = index.postings(term)
            feature[places[speaker_codes[places] == index.code_of(None)]] = share
    return feature


def _time_features(index: Index, periods: list[Period]) -> tuple[Array, Array]:
    """Returns whether each passage was said in a period or soon after it, and whether it speaks of one.

    The periods are sorted and found by binary search, so many periods cost little more than one.
    """
    layout, times = index.layout, index.layout["at"]
    rows, firsts, ends = index.mentioned_periods.T
    places = layout.place_of[rows]
    places, firsts, ends = places[places >= 0], firsts[places >= 0], ends[places >= 0]
    # Sorted, so that of the periods that begin on the same day, the longest is kept.
    asked = dict(sorted(_in_every_year(periods, times, firsts)))
    asked_firsts = np.array([*asked])
    # With a running maximum, the last period that has begun by a day has the latest end of all that have.
    asked_ends = np.maximum.accumulate([*asked.values()])

    said = layout.zeros()
    for part in parts_of(layout.size):
        days = to_days(times[part])
        latest = np.searchsorted(asked_firsts, days, side="right") - 1  # -1 if none has begun
        days_left = (asked_ends[latest] - days).astype(np.float32)
        told_later = _TOLD_LATER_SHARE * np.exp(days_left.clip(max=0) / _TOLD_WITHIN_DAYS)
        said[part] = np.where(days_left > 0, 1.0, told_later) * (latest >= 0)

    # A mention gets full credit if a seventh of it overlaps a period: "last year" hardly speaks of one day.
    overlaps = _longest_overlaps(firsts, ends, asked_firsts, asked_ends)
    mentioned = layout.zeros()
    np.maximum.at(mentioned, places, (_TOLD_WITHIN_DAYS * overlaps / (ends - firsts)).clip(max=1))
    return said, mentioned


def _longest_overlaps(firsts: Array, ends: Array, asked_firsts: Array, asked_ends: Array) -> Array:
    """Returns, for each mentioned period, the most days that it shares with any one of the periods asked.

    Each mention starts at the last period that has begun by its first day. All then step through the
    following periods together, and a mention drops out at the first period that begins after it has ended.
    """
    overlaps = np.zeros(len(firsts), np.int64)
    mentions = np.arange(len(firsts))
    current = (np.searchsorted(asked_firsts, firsts, side="right") - 1).clip(0)
    next_firsts = np.append(asked_firsts[1:], np.inf)
    while len(mentions):
        overlap_ends = np.minimum(ends[mentions], asked_ends[current])
        overlap_firsts = np.maximum(firsts[mentions], asked_firsts[current])
        overlaps[mentions] = np.maximum(overlaps[mentions], overlap_ends - overlap_firsts)
        goes_on = next_firsts[current] < ends[mentions]
        mentions, current = mentions[goes_on], current[goes_on] + 1
    return overlaps


def _in_every_year(periods: list[Period], times: Array, mentioned_days: Array) -> set[tuple[int, int]]:
    """Returns each period's first day and its end. One that names no year is repeated in all the years.

    Only the years around the `times` of the space's passages, and the days that they mention, are used.
    """
    resolved = {period for period in periods if not period.yearly}
    if yearly := set(periods) - resolved:
        days = chain([mentioned_days], (to_days(times[part]).astype(int) for part in parts_of(len(times))))
        half_years = np.unique(np.concatenate([np.unique(some // _HALF_YEAR_DAYS) for some in days]))
        anchors = {
            (int(half) + step) * _HALF_YEAR_DAYS for half in half_years[-_MAX_HALF_YEARS:] for step in (0, 1)
        }
        resolved |= {period.nearest(day) for period in yearly for day in anchors}
    return {(period.first, period.end) for period in resolved}


def _tuned_features(index: Index, query: Query, features: dict[str, Array]) -> dict[str, Array]:
    """Scales the features of meaning for the default model.

    Where the query's words are missing, a passage also loses for being less close than the closest, and for
    stating no fact. These are losses and not gains, so that the best hits of two spaces stay comparable.
    """
    factor, for_missing_words = tuning.meaning_factors(index, query)
    layout, meaning = index.layout, features["meaning"].copy()
    tuned: dict[str, Array] = {
        "neighbours.meaning": tuning.NEIGHBOURS_FACTOR * features["neighbours.meaning"]
    }
    facts, turns = index.extracted_pairs
    # A turn is as close as the closest of its facts, which the rest of the turn does not dilute. But a fact
    # has its dates written out, which brings it close to any query that has a date.
    if for_missing_words or not query.periods:
        np.maximum.at(meaning, turns, np.where(layout["start"][turns] == 0, meaning[facts], -np.inf))
    if for_missing_words:
        states_nothing = layout["turn"].astype(np.float32)
        states_nothing[turns] = 0
        tuned["detail.idle"] = for_missing_words * states_nothing
    return tuned | {"meaning": factor * meaning + for_missing_words * (meaning - meaning.max())}


def _second_hand_feature(index: Index, words: Array, searchable: Array) -> dict[str, Array]:
    """Marks each extracted fact whose own turn matches the query's words at least half as well.

    A fact has no neighbours to be judged by, so it should lead only through words that its turn lacks.
    """
    facts, turns = index.extracted_pairs
    if len(facts) == 0:
        return {}
    second_hand = np.zeros_like(words)
    second_hand[facts[searchable[turns] & (2 * words[turns] >= words[facts])]] = 1
    return {"detail.second_hand": second_hand}
