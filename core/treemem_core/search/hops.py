"""Follows names from a query to the passages that have them, and from the best passages on to others.

"Where does Ana's manager's wife work?" matches "Ana reports to Bruno". That names Bruno, which leads to
"Bruno is married to Chiara", and so to "Chiara works at Novartis". A passage that is reached scores as the
one that led to it did, less the cost of the hop. Every array has one value for each place of the `Layout`.
"""

import math
from typing import NamedTuple

import numpy as np

from treemem_core.languages.names import name_terms
from treemem_core.languages.terms import word_terms
from treemem_core.models.reading import is_long_query
from treemem_core.search.document import Passage
from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.name_links import (
    MAX_MENTIONS,
    PART_COST,
    Link,
    has_rare_name,
    passage_links,
    query_links,
)
from treemem_core.search.query import Query
from treemem_core.search.scoring import Scores

# In each round, up to this many of the best few passages are followed, each by all of its links.
_ROUNDS = 3
_SEEDS_PER_ROUND = 3
_SEEDS_AMONG_BEST = 5
_TARGETS_PER_LINK = 2
# A query that is little more than a name asks for all that is known of it, so a link has more targets.
_MAX_OTHER_TERMS_OF_A_TOPIC = 2
_TARGETS_PER_LINK_OF_A_TOPIC = 10
# No more places than this are looked at for one link.
_MAX_OCCURRENCES = 100
# A passage with a name from the query starts this far above the best match, which may be about someone else.
_LEAD_OF_A_NAME = 2.0
# What a hop costs: in any case, for a target that only mentions the name, and for each unit of the
# logarithm of the number of targets that the name could lead to.
_BASE_COST = 0.3
_MENTION_COST = 1.5
_RIVALS_COST = 0.7
# It costs less for each of up to two terms of the query that the target has and its source lacks.
_NEW_TERM_DISCOUNT = 0.5
_MIN_COST = 0.05
# It also costs this share of the distance between the two passages' scores. The share is small if the query
# names someone, since the answer may then lie several passages away and look nothing like the query.
_GAP_SHARE_WITH_A_NAME = 0.1
_GAP_SHARE = 0.3
_GAP_SHARE_WITH_A_SPEAKER = 0.5


class Hop(NamedTuple):
    """One step from a passage to another: the name that both have, and what the step takes off the score."""

    name: str
    cost: float


def follow_links(
    index: Index, query: Query, scores: Scores, eligible: Array
) -> tuple[Scores, dict[int, list[Hop]]]:
    """Adds the feature `entity`, and returns for each place that it raises the hops that led there.

    A long query, such as a whole conversation, names too much to be followed.
    """
    if is_long_query(query.text) or not (scores.matched & eligible).any():
        return scores, {}
    walk = _Walk(index, query, scores, eligible)
    walk.run()
    if not walk.paths:
        return scores, {}
    reached, boost, matched = list(walk.paths), index.layout.zeros(), scores.matched.copy()
    boost[reached] = walk.total[reached] - walk.own[reached]
    matched[reached] = True
    return Scores(scores.features | {"entity": boost}, matched), walk.paths


class _Walk:
    """Holds the scores of one search while it follows links.

    Attributes:
        own: Each passage's score without any hop, and without the feature `id`.
        total: Its score by the best path so far, or minus infinity if it has not matched.
        paths: The hops that led to each place whose score has risen.
    """

    def __init__(self, index: Index, query: Query, scores: Scores, eligible: Array) -> None:
        # A node that the query names by its key or id is far ahead of the rest, and must not pass that on.
        features = {name: values for name, values in scores.features.items() if name != "id"}
        self.own = Scores(features, scores.matched).total()
        self.total: Array = np.where(scores.matched & eligible, self.own, -np.inf)
        self.paths: dict[int, list[Hop]] = {}
        self._index, self._query, self._eligible = index, query, eligible
        self._gap_share = _GAP_SHARE_WITH_A_NAME if has_rare_name(index, query) else _GAP_SHARE
        other_terms = word_terms(query.subject).difference(*map(name_terms, query.names))
        is_a_topic = (
            bool(query.names) and not query.speakers and len(other_terms) <= _MAX_OTHER_TERMS_OF_A_TOPIC
        )
        self._max_targets = _TARGETS_PER_LINK_OF_A_TOPIC if is_a_topic else _TARGETS_PER_LINK
        if query.speakers:
            self._gap_share = _GAP_SHARE_WITH_A_SPEAKER

    def run(self) -> None:
        """Follows the query's names, and then in each round the best passages not yet followed."""
        best = float(self.total.max())
        for link in query_links(self._index, self._query):
            for place, cost in self._targets(link, best, None, set()):
                self._raise(place, best + _LEAD_OF_A_NAME - cost, [])
        followed: set[int] = set()
        for _ in range(_ROUNDS):
            seeds = [place for place in self._best_places() if place not in followed][:_SEEDS_PER_ROUND]
            followed.update(seeds)
            for seed, passage in self._index.passages_at(seeds).items():
                self._follow(seed, passage)

    def _best_places(self) -> list[int]:
        count = min(_SEEDS_AMONG_BEST, len(self.total))
        best = np.argpartition(-self.total, count - 1)[:count].tolist()
        return sorted((place for place in best if self.total[place] > -np.inf), key=lambda p: -self.total[p])

    def _follow(self, seed: int, passage: Passage) -> None:
        """Raises what a passage's links lead to, but for names that the query or the path has already."""
        path, start = self.paths.get(seed, []), float(self.total[seed])
        used = self._index.speaker_terms.union(self._query.terms, *(name_terms(hop.name) for hop in path))
        lacking = self._query.terms.keys() - passage.terms.split()
        for link in passage_links(self._index, passage):
            if not link.terms <= used:
                for place, cost in self._targets(link, start, seed, lacking):
                    hop = Hop(link.name or self._index.passage_at(place).subject, cost)
                    self._raise(place, start - cost, [*path, hop])

    def _raise(self, place: int, score: float, path: list[Hop]) -> None:
        if score > self.total[place]:
            self.total[place], self.paths[place] = score, path

    def _places(self, link: Link) -> list[int]:
        """Returns the places that have a rare name, or else the latest whose subject is the link."""
        mentions = self._index.places_with_all(link.terms, _MAX_OCCURRENCES) if link.name else []
        places = mentions if 0 < len(mentions) <= MAX_MENTIONS else self._index.places_about(link.terms)
        return [place for place in places[-_MAX_OCCURRENCES:] if self._eligible[place]]

    def _targets(
        self, link: Link, start: float, source: int | None, lacking: set[str]
    ) -> list[tuple[int, float]]:
        """Returns a link's cheapest targets, with their costs.

        A link of the query has no source. `lacking` are the terms of the query that the source lacks.
        """
        if not (
            passages := self._index.passages_at(place for place in self._places(link) if place != source)
        ):
            return []
        subjects = {place: set(passage.subject_terms.split()) for place, passage in passages.items()}
        about_it = {place for place, terms in subjects.items() if terms and terms <= link.terms}
        # "Bruno" may mean the subject "Bruno Keller", but a part of another name or a mere word does not.
        about_more = {place for place, terms in subjects.items() if link.terms < terms and not link.cost}
        about = about_it | about_more
        costs = {}
        for place in passages:
            cost = link.cost + self._gap_share * max(start - self.own.item(place), 0.0)
            if place in about:
                cost += _RIVALS_COST * math.log(len(about)) + (PART_COST if place in about_more else 0.0)
            else:
                cost += _RIVALS_COST * math.log(len(passages)) + _MENTION_COST
            if source is not None:
                new_terms = min(len(lacking.intersection(passages[place].terms.split())), 2)
                cost = max(cost + _BASE_COST - _NEW_TERM_DISCOUNT * new_terms, _MIN_COST)
            costs[place] = cost
        cheapest_first = sorted(costs.items(), key=lambda pair: (pair[1], pair[0]))
        return cheapest_first[: _TARGETS_PER_LINK if source is None else self._max_targets]
