"""Picks a space's best nodes: filters first, then one node for each thing said."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from treemem_core.search.index import Array, Index, day_of, microseconds
from treemem_core.search.links import naming, with_shared_entities, with_successors
from treemem_core.search.query import Query
from treemem_core.search.scoring import score
from treemem_core.text.gist import facets
from treemem_schemas.reads import Recall

# At a `decay` of 1, the most that age takes off a score, and the days in which it takes half of that.
_AGE_PENALTY, _AGE_HALF_DAYS = 0.25, 180
# A long text is quoted by its best passage, and by others that score within this much of it.
_MOST_PASSAGES, _AS_GOOD = 3, 1.5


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


def candidates(
    index: Index, query: Query, closeness: Array | None, request: Recall, most: int, now: datetime
) -> list[Candidate]:
    layout, today = index.layout, day_of(now)
    alive = ((layout["expires"] > today) | layout["archived"]) & ~layout["superseded"]
    if request.valid_at:
        then = day_of(request.valid_at)
        alive = (layout["day"] <= then) & (np.minimum(layout["until"], layout["expires"]) > then)
    alive &= ~layout["archived"] | request.include_archived
    alive &= ~layout["quarantined"] | request.include_quarantined
    scores = with_shared_entities(index, query, score(index, query, closeness, alive), alive)
    outdated = layout["outdated"] & (request.valid_at is None)
    scores = with_successors(index, scores, alive, outdated)
    # Whoever names a tag, metadata or an entity has said what is relevant; any match in the space will do.
    relevant = (
        alive & scores.matched.any() if request.tags or request.metadata or request.entity else scores.matched
    )
    places = np.flatnonzero(relevant & _passes(index, request))
    # Age counts from the space's latest node, so that an idle or imported space ranks as it did in its day.
    age = (min(today, layout["day"].max()) - layout["day"]).clip(0)
    aged = request.decay * _AGE_PENALTY * (np.exp2(-age / _AGE_HALF_DAYS) - 1)
    total = scores.total() + aged
    places = places[np.lexsort([-layout["created"][places], -total[places]])]

    said = layout["fingerprint"][places]
    _, firsts = np.unique(said, return_index=True)
    chosen = []
    for best in places[np.sort(firsts)[:most]].tolist():
        alike = places[said == layout["fingerprint"][best]]
        # A turn is the handle on what was drawn from it: forgetting it forgets both.
        peers = alike[outdated[alike] == outdated[best]]
        twins, originals = peers[layout["drawn"][peers]], peers[~layout["drawn"][peers]]
        place = int(originals[0]) if len(originals) else best
        node = index.nodes[layout.row[place]]
        before = index.nodes[layout.row[place - 1]] if layout.after_question[place] else node
        own = alike[layout["created"][alike] == layout["created"][place]][1:_MOST_PASSAGES]
        as_good = own[(total[own] > total[place] - _AS_GOOD) & (scores.measures["words"][own] > 0)]
        chosen.append(
            Candidate(
                id=node[0],
                version=node[1],
                spans=sorted((int(layout["start"][p]), int(layout["stop"][p])) for p in (place, *as_good)),
                why=scores.why(best) | {"age": float(aged[best])},
                fingerprint=int(layout["fingerprint"][place]),
                repeats=max(0, len(np.unique(layout["created"][alike[~layout["drawn"][alike]]])) - 1),
                asked_by=before[0] if before != node else None,
                twin=index.nodes[layout.row[twins[0]]][0] if len(twins) and len(originals) else None,
                newer=index.newer(node[0]) if outdated[place] else [],
            )
        )
    return chosen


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
