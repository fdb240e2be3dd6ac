"""Lets a match reach the nodes that it is linked to: those that share an entity, and what superseded it."""

import numpy as np

from treemem_core.languages.terms import normalize, query_terms
from treemem_core.search.document import entity_facet
from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.query import Query
from treemem_core.search.scoring import FACTORS, Scores

# The best few memories hand on this share of their match, unless so many name an entity that it says little.
_SEEDS, _SHARE, _MOST_SHARING = 3, 0.5, 20
_MOST_OUTDATED = 50


def naming(index: Index, entity: str) -> Array:
    """By place: whether it has the entity among its own, has all the words of its name, or was said by it."""
    layout = index.layout
    words = [term for term, weight in query_terms(entity).items() if weight >= 1]
    found = np.zeros(layout.size, np.intp)
    for term in words:
        found[index.with_term(term)[0]] += 1
    names: Array = (found == len(words)) & bool(words) | (
        layout["speaker"] == index.code(normalize(entity).strip())
    )
    names[index.with_facet(entity_facet(entity))] = True
    return names


def with_shared_entities(index: Index, query: Query, scores: Scores, alive: Array) -> Scores:
    """One hop: from "Ana works at Acme" to "Acme is in Oslo", for a query that names only Ana."""
    layout, words = index.layout, FACTORS["words"] * scores.measures["words"]
    memories = alive & ~layout["turn"]
    seeds = (
        np.flatnonzero(memories & scores.matched & (words > 0)) if index.entities else np.zeros(0, np.intp)
    )
    gained = layout.zeros()
    for seed in seeds[np.argsort(-words[seeds], kind="stable")[:_SEEDS]]:
        for entity in index.entities.get(index.nodes[layout.row[seed]][0], ()):
            if query_terms(entity).keys() <= query.terms.keys() or normalize(entity) in index.speakers:
                continue
            if np.count_nonzero(sharing := naming(index, entity) & memories) <= _MOST_SHARING:
                gained[sharing] = np.maximum(gained, _SHARE * words[seed] - words)[sharing]
    return (
        Scores(scores.measures | {"entity": gained}, scores.matched | (gained > 0))
        if gained.any()
        else scores
    )


def with_successors(index: Index, scores: Scores, alive: Array, outdated: Array) -> Scores:
    """A later "I moved to Lima" answers whatever "I live in Oslo" did, though it has none of its words."""
    if not len(places := np.flatnonzero(outdated & scores.matched)):
        return scores
    total, lifted = scores.total(), index.layout.zeros()
    matched = scores.matched.copy()
    for place in places[np.argsort(-total[places], kind="stable")[:_MOST_OUTDATED]]:
        newer = index.places_of(index.newer(index.nodes[index.layout.row[place]][0]))
        newer = newer[alive[newer]]
        lifted[newer], matched[newer] = np.maximum(lifted[newer], total[place] - total[newer]), True
    return Scores(scores.measures | {"newer": lifted, "outdated": outdated.astype(np.float32)}, matched)
