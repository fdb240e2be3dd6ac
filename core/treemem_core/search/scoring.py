"""Scores every passage of a space against a query. docs/recall.md gives the reasons and the figures."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treemem_core.languages.dates import Period
from treemem_core.languages.terms import terms
from treemem_core.search.index import Index
from treemem_core.search.layout import STEPS, Array, Layout, shifted
from treemem_core.search.query import Query

# What one unit of each measure adds to a score. `Hit.why` sums them by the name before the dot.
FACTORS = {
    "words": 3.0,
    "meaning": 0.4,
    "neighbours.words": 3.0,
    "neighbours.meaning": 0.11,
    "neighbours.question": 0.2,
    "branch": 0.4,
    "speaker": 2.6,
    "time.said": 4.0,
    "time.mentioned": 1.3,
    "time.when": 2.3,
    "detail.specifics": 1.2,
    "detail.questioning": -2.3,
    "detail.opening": 1.2,
    "detail.second_hand": -3.0,
    "entity": 1.0,
    "newer": 1.0,
    "outdated": -0.5,
}
_SATURATION, _BY_LENGTH, _MOST_FOR_WORDS = 0.8, 0.5, 1.4
# Rarity is judged among at least this many passages, so that a tiny space scores as a large one does.
_FEWEST = 100
# In standard deviations above unrelated texts: the least closeness that counts as a match by meaning.
_RELATED = 1.5
_TOLD_WITHIN_DAYS, _OFF_SUBJECT = 7, 0.3


@dataclass(frozen=True)
class Scores:
    """By place in the layout. A passage that has not `matched` is scored all the same, but is noise."""

    measures: dict[str, Array]
    matched: Array

    def total(self) -> Array:
        total = np.zeros(len(self.matched), np.float32)
        for name, values in self.measures.items():
            total += FACTORS[name] * values
        return total

    def why(self, places: list[int]) -> list[dict[str, float]]:
        found = np.array([values.take(places) for values in self.measures.values()], float)
        shares: dict[str, Array] = {}
        for name, values in zip(self.measures, found, strict=True):
            signal = name.partition(".")[0]
            shares[signal] = shares.get(signal, 0.0) + FACTORS[name] * values
        return [dict(zip(shares, row, strict=True)) for row in np.array([*shares.values()]).T.tolist()]


class LexicalScores(NamedTuple):
    """What needs no vector, and so is worked out while the model reads the query. It holds for one layout."""

    layout: Layout
    alive: Array
    counted: Array
    words: Array
    nearby_words: Array
    matched: Array


def by_words(index: Index, query: Query, alive: Array) -> LexicalScores:
    counted = np.ones(index.layout.size, bool)
    counted[index.drawn[0]] = False  # in any statistic, a fact would count its turn twice
    return LexicalScores(index.layout, alive, counted, *_words(index, query, alive, counted))


def score(index: Index, query: Query, worded: LexicalScores, closeness: Array | None) -> Scores:
    """`closeness` is by place, NaN where there is no vector, and None if no model has read the query."""
    layout, alive, counted, words, nearby_words, matched = worded
    measures = {"words": words, "neighbours.words": nearby_words}
    own = FACTORS["words"] * words
    if closeness is not None:
        unknown = np.isnan(closeness)
        meaning = np.where(unknown | ~alive, 0.0, closeness)
        # Among many texts, some lie close to any query by chance.
        if matched.any() or meaning.max() >= max(_RELATED, math.sqrt(0.7 * math.log(layout.size))):
            matched |= meaning >= _RELATED
        # A passage that awaits its vector must not lose to older ones for that alone.
        if unknown.any():
            meaning = np.where(unknown, meaning.max() * words / max(words.max(), 1e-9), meaning)
        above_usual = meaning - _median(meaning[counted])
        measures |= {"meaning": meaning, "neighbours.meaning": layout.passed_on(above_usual)}
        own = own + FACTORS["meaning"] * meaning
    measures["neighbours.question"] = shifted(own, 1) * layout.after_question
    measures["branch"] = layout.best_of_branch(own)
    matched |= layout.passed_on(matched) >= 0.5

    on_subject = matched.copy()
    if query.speakers:
        measures["speaker"] = _speaker(index, query.speakers)
        matched |= measures["speaker"] > 0
    if query.periods:
        said, mentioned = _time(index, query.periods)
        if query.looks_ahead:  # "what is on today?" is answered by plans for today, whenever they were made
            said = mentioned
        # Being of the right day must not put a passage above those that are on the query's subject.
        share = np.where(on_subject | (not on_subject.any()), 1.0, _OFF_SUBJECT)
        measures |= {"time.said": share * said, "time.mentioned": share * mentioned}
        matched |= (said >= 1) | (mentioned >= 1)
    if query.asks_when:
        measures["time.when"] = layout["timed"].astype(np.float32)
    return Scores(measures | layout.detail | _drawn(index, words, alive), matched & alive)


def _words(index: Index, query: Query, alive: Array, counted: Array) -> tuple[Array, Array, Array]:
    """BM25; what it gains where a neighbour has a term that the passage lacks; and what has matched."""
    layout = index.layout
    own, with_neighbours, matched = layout.zeros(), layout.zeros(), np.zeros(layout.size, bool)
    size = max(int(counted.sum()), _FEWEST)
    usual_length, all_rarity = max(float(layout["length"][counted].mean()), 1.0), 0.0
    for term, weight in query.terms.items():
        places, counts = index.with_term(term)
        places, counts = places[alive[places]], counts[alive[places]]
        if not len(places):
            continue
        having = max(int(counted[places].sum()), 1)
        rarity = weight * math.log(1 + (size - having + 0.5) / (having + 0.5))
        all_rarity += rarity
        damping = _SATURATION * (1 - _BY_LENGTH + _BY_LENGTH * layout["length"][places] / usual_length)
        gained = (rarity * counts / (counts + damping)).astype(np.float32)
        own[places] += gained
        matched[places] |= weight >= 1
        best = layout.zeros()
        best[places] = gained
        reached = (places + STEPS[:, None]).clip(0, layout.size - 1)
        np.maximum.at(best, reached.ravel(), (layout.reach.take(places, axis=1) * gained).ravel())
        with_neighbours += best
    # A long query would otherwise drown every other signal.
    scale = max(math.sqrt(all_rarity), float(own[counted].max()) / _MOST_FOR_WORDS) or 1.0
    return own / scale, (with_neighbours - own) / scale, matched


def _median(values: Array) -> float:
    low, high = (len(values) - 1) // 2, len(values) // 2
    values.partition(high)
    return float(values[high] + values[: low + 1].max()) / 2 if low < high else float(values[high])


def _speaker(index: Index, speakers: list[str]) -> Array:
    """Most for the one named first. A text with no speaker is theirs if it has their name."""
    layout = index.layout
    theirs = layout.zeros()
    for speaker, share in reversed([(speakers[0], 1.0), *((other, 0.5) for other in speakers[1:])]):
        theirs[layout["speaker"] == index.code(speaker)] = share
        for term in sorted(terms(speaker), key=len)[-1:]:
            places, _ = index.with_term(term)
            theirs[places[layout["speaker"][places] == index.code(None)]] = share
    return theirs


def _time(index: Index, periods: list[Period]) -> tuple[Array, Array]:
    """Whether a passage was said in a period or soon after it, and whether it speaks of that period."""
    layout, day = index.layout, index.layout["day"]
    rows, firsts, ends = np.array(index.periods, dtype=np.int64).reshape(-1, 3).T
    live = layout.place[rows] >= 0
    places, firsts, ends = layout.place[rows][live], firsts[live], ends[live]
    said, mentioned = layout.zeros(), layout.zeros()
    for period in _in_every_year(periods, np.concatenate([day, firsts])):
        late = np.where(
            day < period.end, 1.0, 0.7 * np.exp((period.end - day).clip(max=0) / _TOLD_WITHIN_DAYS)
        )
        said = np.maximum(said, late * (day >= period.first))
        # "Last year" hardly speaks of any one day of it.
        overlap = (np.minimum(ends, period.end) - np.maximum(firsts, period.first)).clip(0)
        np.maximum.at(mentioned, places, (_TOLD_WITHIN_DAYS * overlap / (ends - firsts)).clip(max=1))
    return said, mentioned


def _in_every_year(periods: list[Period], days: Array) -> set[Period]:
    halves = np.unique(days // 182)[-100:] * 182 if any(period.yearly for period in periods) else [1]
    return {period.nearest(int(day) + more) for period in periods for day in halves for more in (0, 182)}


def _drawn(index: Index, words: Array, alive: Array) -> dict[str, Array]:
    """A fact lacks its turn's surroundings, so it leads only by words that the turn has not."""
    facts, turns = index.drawn
    second_hand = np.zeros_like(words)
    second_hand[facts[alive[turns] & (2 * words[turns] >= words[facts])]] = 1
    return {"detail.second_hand": second_hand} if len(facts) else {}
