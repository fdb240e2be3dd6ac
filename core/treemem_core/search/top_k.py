"""Picks a space's best nodes: filters first, then one node for each thing said."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from treemem_core.search.document import facets
from treemem_core.search.index import Index, day_of, microseconds
from treemem_core.search.layout import Array, Layout
from treemem_core.search.links import naming, with_shared_entities, with_successors
from treemem_core.search.query import Query
from treemem_core.search.scoring import LexicalScores, by_words, score
from treemem_schemas.api.search import Recall

# At a `decay` of 1, the most that age takes off a score, and the days in which it takes half of that.
_AGE_PENALTY, _AGE_HALF_DAYS = 0.25, 180
# A long text is quoted by its best passage, and by others that score within this much of it.
_MOST_PASSAGES, _AS_GOOD = 3, 1.5
_LOW_BITS = 0xFFFF


@dataclass(frozen=True)
class Candidate:
    id: str
    version: int
    spans: list[tuple[int, int]]
    why: dict[str, float]
    fingerprint: int
    repeats: int
    asked_by: str | None
    """The id of the turn whose question this answers."""
    twin: str | None
    """The id of a memory that was drawn from this turn, and says the same."""
    newer: list[str]
    """If it is outdated, the ids of what is current in its place."""


def worded(index: Index, query: Query, request: Recall, now: datetime) -> LexicalScores:
    layout, today = index.layout, day_of(now)
    alive = ((layout["expires"] > today) | layout["archived"]) & ~layout["superseded"]
    if request.valid_at:
        then = day_of(request.valid_at)
        alive = (layout["day"] <= then) & (np.minimum(layout["until"], layout["expires"]) > then)
    alive &= ~layout["archived"] | request.include_archived
    alive &= ~layout["quarantined"] | request.include_quarantined
    return by_words(index, query, alive)


def candidates(
    index: Index,
    query: Query,
    begun: LexicalScores,
    closeness: Array | None,
    request: Recall,
    most: int,
    now: datetime,
) -> list[Candidate]:
    begun = begun if begun.layout is index.layout else worded(index, query, request, now)
    layout, alive, today = index.layout, begun.alive, day_of(now)
    scores = with_shared_entities(index, query, score(index, query, begun, closeness), alive)
    outdated = layout["outdated"] & (request.valid_at is None)
    scores = with_successors(index, scores, alive, outdated)
    # Whoever names a tag, metadata or an entity has said what is relevant; any match in the space will do.
    relevant = (
        alive & scores.matched.any() if request.tags or request.metadata or request.entity else scores.matched
    )
    places = np.flatnonzero(relevant & _passes(index, request))
    # Age counts from the space's latest node, so that an idle or imported space ranks as it did in its day.
    age = (min(today, layout["day"].max()) - layout["day"]).astype(np.float32).clip(0)
    aged = request.decay * _AGE_PENALTY * (np.exp2(-age / _AGE_HALF_DAYS) - 1)
    total, words = scores.total() + aged, scores.measures["words"]
    groups = _best_groups(layout, places, total, most)
    drawn, created, starts, stops = (layout[name] for name in ("drawn", "created", "start", "stop"))
    chosen = []
    for alike, why in zip(groups, scores.why([int(alike[0]) for alike in groups]), strict=True):
        best = place = int(alike[0])
        twin, repeats, as_good = None, 0, []
        if len(alike) > 1:
            # A turn is the handle on what was drawn from it: forgetting it forgets both.
            peers = alike[outdated[alike] == outdated[best]]
            twins, originals = peers[drawn[peers]], peers[~drawn[peers]]
            place = int(originals[0]) if len(originals) else best
            twin = index.nodes[layout.row[twins[0]]][0] if len(twins) and len(originals) else None
            repeats = max(0, len(set(created[alike[~drawn[alike]]].tolist())) - 1)
            own = alike[created[alike] == created[place]][1:_MOST_PASSAGES]
            as_good = own[(total[own] > total[place] - _AS_GOOD) & (words[own] > 0)].tolist()
        node = index.nodes[layout.row[place]]
        before = index.nodes[layout.row[place - 1]] if layout.after_question[place] else node
        chosen.append(
            Candidate(
                id=node[0],
                version=node[1],
                spans=sorted((starts.item(p), stops.item(p)) for p in (place, *as_good)),
                why=why | {"age": aged.item(best)},
                fingerprint=layout["fingerprint"].item(place),
                repeats=repeats,
                asked_by=before[0] if before != node else None,
                twin=twin,
                newer=index.newer(node[0]) if outdated[place] else [],
            )
        )
    return chosen


def _best_groups(layout: Layout, places: Array, total: Array, most: int) -> list[Array]:
    """For each of the best things said, the places that say it, best first. Only these are sorted."""

    def ranked(some: Array) -> Array:
        return some[np.lexsort([-layout["created"][some], -total[some]])]

    scored, said, enough = total.take(places), layout["fingerprint"].take(places), 2 * most
    while True:
        least = np.partition(scored, -enough)[-enough] if enough < len(places) else -np.inf
        best = [*dict.fromkeys(layout["fingerprint"][ranked(places[scored >= least])].tolist())][:most]
        if len(best) == most or enough >= len(places):
            break
        enough *= 8
    # A table of their low bits lets through few others, and is much faster than comparing with each.
    may_be = np.zeros(_LOW_BITS + 1, bool)
    may_be[np.array(best, np.int64) & _LOW_BITS] = True
    saying = ranked(places[may_be.take(said & _LOW_BITS)])
    said = layout["fingerprint"][saying]
    return [saying[said == one] for one in best]


def _passes(index: Index, request: Recall) -> Array:
    layout = index.layout
    passes = np.ones(layout.size, bool)
    if request.type is not None:
        passes &= np.isin(layout["type"], [index.code(name) for name in request.type])
    if request.task is not None:
        passes &= layout["task"] == index.code(request.task)
    if request.entity:
        passes &= naming(index, request.entity)
    if request.since:
        passes &= layout["at"] >= microseconds(request.since)
    if request.until:
        passes &= layout["at"] <= microseconds(request.until)
    for facet in facets(request.tags, request.metadata):
        has = np.zeros(layout.size, bool)
        has[index.with_facet(facet)] = True
        passes &= has
    return passes
