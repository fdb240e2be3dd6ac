"""Picks a space's best nodes: it scores, filters, and keeps one node from each group of duplicates."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from treemem_core.search.filters import passes_filters
from treemem_core.search.hops import Hop, follow_links
from treemem_core.search.index import Index, to_day
from treemem_core.search.layout import Array, Layout
from treemem_core.search.links import (
    boost_bursts,
    boost_successors,
    outdated_for_query,
)
from treemem_core.search.query import Query
from treemem_core.search.scoring import LexicalScores, Scores, score
from treemem_schemas.api import Recall

# At a `decay` of 1, age takes at most this much off a score, and half of that after the half-life.
_MAX_AGE_PENALTY = 0.25
_AGE_HALF_LIFE_DAYS = 180
# A long text is quoted by its best passage, and by others that score within the margin of it.
_MAX_QUOTED_PASSAGES = 3
_QUOTE_SCORE_MARGIN = 1.5
# A fact may stand for its turn if it has half of the turn's match by words, and a z-score within this margin.
_GIST_MARGIN = 1.5
_LOW_BITS_MASK = 0xFFFF


@dataclass(frozen=True)
class Candidate:
    """Describes a node that the index ranks high, before the node itself is read from the store."""

    id: str
    version: int
    spans: list[tuple[int, int]]
    """The passages to quote, as offsets in its readable text."""
    why: dict[str, float]
    """What each signal adds to its score."""
    fingerprint: int
    """Equal for nodes that say the same."""
    repeats: int
    """How many other nodes say the same, not counting extracted ones."""
    question_id: str | None
    """The turn whose question this one answers."""
    twin_id: str | None
    """A memory that was extracted from this turn, and says the same."""
    successor_ids: list[str]
    """If it is outdated, what is current in its place."""
    similarity: float = 0.0
    """The z-score of its best passage's cosine with the query."""
    gist_id: str | None = None
    """A fact of this turn that matches about as well as the turn does."""
    is_quarantined: bool = False
    """Whether it is quarantined, or is an order that upkeep has yet to quarantine."""


def searchable_places(layout: Layout, request: Recall, now: datetime) -> Array:
    """Returns, for each place, whether the request may see it, given its status and its times."""
    searchable: Array
    if request.valid_at:
        then = to_day(request.valid_at)
        searchable = (layout["day"] <= then) & (np.minimum(layout["until"], layout["expires"]) > then)
    else:
        searchable = ((layout["expires"] > to_day(now)) | layout["archived"]) & ~layout["superseded"]
    if not request.include_archived:
        searchable &= ~layout["archived"]
    if not request.include_quarantined:
        searchable &= ~layout["quarantined"]
    return searchable


def best_places(index: Index, query: Query, lexical: LexicalScores, similarity: Array, count: int) -> Array:
    """Returns the places that the default model's search ranks highest."""
    scores = score(index, query, lexical, similarity, is_tuned=True)
    places = np.flatnonzero(scores.matched & lexical.in_statistics)
    best: Array = places[np.argsort(-scores.total()[places], kind="stable")[:count]]
    return best


def top_candidates(
    index: Index,
    query: Query,
    lexical: LexicalScores,
    similarity: Array | None,
    request: Recall,
    limit: int,
    now: datetime,
    is_tuned: bool = False,
    with_gists: bool = False,
) -> list[Candidate]:
    """Finishes the scoring that `lexical` began, and returns up to `limit` candidates, best first.

    `is_tuned` is as for `score`. A candidate has a `gist_id` only `with_gists`.
    """
    layout = index.layout
    scores = score(index, query, lexical, similarity, is_tuned)
    outdated = outdated_for_query(index, scores, layout["outdated"] & (request.valid_at is None))
    scores = boost_bursts(layout, scores, lexical.searchable)
    # A lesson is offered for its fit with the query, and not for a name that it shares with another.
    may_link = lexical.searchable & lexical.in_statistics & (layout["type"] != index.code_of("experience"))
    scores, paths = follow_links(index, query, scores, may_link)
    if paths:
        scores = boost_bursts(layout, scores, lexical.searchable)
    scores = boost_successors(index, scores, lexical.searchable, outdated)
    relevant = scores.matched
    if request.tags or request.metadata or request.entity:
        # Such a filter says by itself what is relevant, so it is enough that anything in the space matches.
        relevant = lexical.searchable & scores.matched.any()
    age_penalty = _age_penalty(layout, request.decay, now)
    total = scores.total() + age_penalty
    relevant = relevant & passes_filters(index, request)
    groups = _best_groups(layout, np.flatnonzero(relevant & ~layout["overview"]), total, limit)
    if len(groups) < limit and len(overviews := np.flatnonzero(relevant & layout["overview"])):
        groups += _best_groups(layout, overviews, total, limit - len(groups))
    leaders = [int(group[0]) for group in groups]
    z_scores = layout.zeros() if similarity is None else np.nan_to_num(similarity)
    return [
        replace(
            _candidate(index, group, total, lexical.words, outdated),
            why=_with_hops(why, paths.get(best, [])) | {"age": age_penalty.item(best)},
            similarity=z_scores.item(best),
            gist_id=_gist_id(index, scores, z_scores, best) if with_gists else None,
        )
        for group, best, why in zip(groups, leaders, scores.explain(leaders), strict=True)
    ]


def _with_hops(why: dict[str, float], path: list[Hop]) -> dict[str, float]:
    """Lists the cost of each hop by itself, and leaves under `entity` what the path gives before those."""
    if not path:
        return why
    costs = {f"hop {number} through {hop.name}": -hop.cost for number, hop in enumerate(path, 1)}
    return why | {"entity": why["entity"] - sum(costs.values())} | costs


def _gist_id(index: Index, scores: Scores, z_scores: Array, place: int) -> str | None:
    """Returns the fact through which a turn was found, where meaning decided and not the query's words."""
    if "detail.idle" not in scores.features:
        return None
    (facts, turns), words = index.extracted_pairs, scores.features["words"]
    own = facts[turns == place]
    own = own[scores.matched[own] & (2 * words[own] >= words[place])]
    if len(own) == 0 or z_scores[own].max() < z_scores[place] - _GIST_MARGIN:
        return None
    return index.node_at(own[z_scores[own].argmax()]).id


def _age_penalty(layout: Layout, decay: float, now: datetime) -> Array:
    """Returns what age adds to each score, which is 0 or less.

    Age counts from the space's latest node, so that an idle or imported space ranks as it did in its day.
    """
    age_days = (min(to_day(now), layout["day"].max()) - layout["day"]).astype(np.float32).clip(0)
    penalty: Array = decay * _MAX_AGE_PENALTY * (np.exp2(-age_days / _AGE_HALF_LIFE_DAYS) - 1)
    return penalty


def _candidate(index: Index, group: Array, total: Array, words: Array, outdated: Array) -> Candidate:
    """Chooses the node that stands for a group of places with one fingerprint, which come best first."""
    layout = index.layout
    place = int(group[0])
    twin_id, repeats, more_places = None, 0, []
    if len(group) > 1:
        extracted, created = layout["extracted"], layout["created"]
        # A turn is preferred to a fact that was extracted from it, since forgetting the turn forgets both.
        peers = group[outdated[group] == outdated[place]]
        facts, originals = peers[extracted[peers]], peers[~extracted[peers]]
        if len(originals):
            place = int(originals[0])
            twin_id = index.node_at(facts[0]).id if len(facts) else None
        # The passages of one node share its `created`, so distinct values of that count nodes.
        repeats = max(0, len(set(created[group[~extracted[group]]].tolist())) - 1)
        others = group[created[group] == created[place]][1:_MAX_QUOTED_PASSAGES]
        nearly_as_good = total[others] > total[place] - _QUOTE_SCORE_MARGIN
        more_places = others[nearly_as_good & (words[others] > 0)].tolist()
    node = index.node_at(place)
    question = index.node_at(place - 1) if layout.after_question[place] else node
    return Candidate(
        id=node.id,
        version=node.version,
        spans=sorted((layout["start"].item(p), layout["stop"].item(p)) for p in (place, *more_places)),
        why={},
        fingerprint=layout["fingerprint"].item(place),
        repeats=repeats,
        question_id=question.id if question != node else None,
        twin_id=twin_id,
        successor_ids=index.successor_ids(node.id) if outdated[place] else [],
        is_quarantined=layout["quarantined"].item(place),
    )


def _best_groups(layout: Layout, places: Array, total: Array, limit: int) -> list[Array]:
    """Groups `places` by fingerprint, and returns the best `limit` groups, each with its best place first.

    Sorting every place would take most of a search, so a partial selection finds the best ones first.
    """

    def ranked(subset: Array) -> Array:
        """Sorts by score, and equal scores with the newest first."""
        return subset[np.lexsort([-layout["created"][subset], -total[subset]])]

    fingerprints, scores = layout["fingerprint"], total.take(places)
    # Duplicates may crowd the top, so the selection widens until it holds `limit` different fingerprints.
    width = 2 * limit
    while True:
        cutoff = np.partition(scores, -width)[-width] if width < len(places) else -np.inf
        best = list(dict.fromkeys(fingerprints[ranked(places[scores >= cutoff])].tolist()))[:limit]
        if len(best) == limit or width >= len(places):
            break
        width *= 8
    # A bitmap of the best fingerprints' low bits works as a Bloom filter: it lets through all their places,
    # and few others.
    bitmap = np.zeros(_LOW_BITS_MASK + 1, bool)
    bitmap[np.array(best, np.int64) & _LOW_BITS_MASK] = True
    members = ranked(places[bitmap.take(fingerprints.take(places) & _LOW_BITS_MASK)])
    # A stable sort by fingerprint makes each group one slice, which is still in order of rank.
    members = members[np.argsort(fingerprints[members], kind="stable")]
    starts = np.searchsorted(fingerprints[members], best, side="left")
    stops = np.searchsorted(fingerprints[members], best, side="right")
    return [members[start:stop] for start, stop in zip(starts, stops, strict=True)]
