"""Spreads a match to linked nodes: those that share an entity with it, and whatever superseded it.

Every array here has one value for each *place*: a passage's number in the index's `Layout`.
"""

import numpy as np

from treemem_core.languages.terms import content_terms, normalize, query_terms
from treemem_core.search.document import entity_facet
from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.query import Query
from treemem_core.search.scoring import FEATURE_WEIGHTS, Scores

# The best few memories are the seeds. Each passes this share of its match to memories with the same entity.
_MAX_SEEDS = 3
_ENTITY_SHARE = 0.5
# An entity that more passages than this mention says too little to be followed.
_MAX_ENTITY_MENTIONS = 20
_MAX_OUTDATED_MATCHES = 50
# A probable change is brought in only for this many of the best matches, or it would push out real ones.
_MAX_RANK_OF_A_GUESS = 5


def mentions_entity(index: Index, entity: str) -> Array:
    """Returns, for each place, whether it lists the entity, has every word of its name, or was said by it."""
    layout = index.layout
    mentions: Array = layout["speaker"] == index.code_of(normalize(entity).strip())
    if name_terms := content_terms(entity):
        mentions |= index.count_terms(name_terms) == len(name_terms)
    mentions[index.places_with_facet(entity_facet(entity))] = True
    return mentions


def boost_shared_entities(index: Index, query: Query, scores: Scores, searchable: Array) -> Scores:
    """Adds the feature `entity`, which follows one hop from the best memories through their entities.

    For a query that names only Ana, that leads from "Ana works at Acme" to "Acme is in Oslo".
    """
    if not index.entities:
        return scores
    word_scores = FEATURE_WEIGHTS["words"] * scores.features["words"]
    is_memory = searchable & ~index.layout["turn"]
    seeds = np.flatnonzero(is_memory & scores.matched & (word_scores > 0))
    boost = index.layout.zeros()
    for seed in seeds[np.argsort(-word_scores[seeds], kind="stable")[:_MAX_SEEDS]]:
        for entity in index.entities.get(index.node_at(seed).id, ()):
            # An entity that the query names has been searched for already, and a speaker is everywhere.
            if query_terms(entity).keys() <= query.terms.keys() or normalize(entity) in index.speakers:
                continue
            linked = mentions_entity(index, entity) & is_memory
            if np.count_nonzero(linked) <= _MAX_ENTITY_MENTIONS:
                # This tops a linked memory up to the seed's share, and adds nothing if it has that already.
                boost[linked] = np.maximum(boost, _ENTITY_SHARE * word_scores[seed] - word_scores)[linked]
    if not boost.any():
        return scores
    return Scores(scores.features | {"entity": boost}, scores.matched | (boost > 0))


def outdated_for_query(index: Index, scores: Scores, outdated: Array) -> Array:
    """Clears `outdated` for each turn that matches through one of its facts which still holds.

    "I live in Oslo, and I'm allergic to nuts" is outdated after a move, but not as an answer about nuts.
    """
    facts, turns = index.extracted_pairs
    mixed = outdated[turns] & ~outdated[facts]
    if not mixed.any():
        return outdated
    names = scores.features.keys() & {"words", "meaning"}
    match = sum((FEATURE_WEIGHTS[name] * scores.features[name] for name in names), index.layout.zeros())
    facts, turns = facts[mixed], turns[mixed]
    still_outdated = outdated.copy()
    still_outdated[turns[match[facts] >= match[turns]]] = False
    return still_outdated


def boost_successors(index: Index, scores: Scores, searchable: Array, outdated: Array) -> Scores:
    """Adds the features `newer` and `outdated`, which put a successor above the match that it superseded.

    A later "I moved to Lima" answers whatever "I live in Oslo" did, though it has none of its words.
    """
    places = np.flatnonzero(outdated & scores.matched)
    if len(places) == 0:
        return scores
    total, boost, matched = scores.total(), index.layout.zeros(), scores.matched.copy()
    rivals = total[scores.matched & ~index.layout["extracted"]]
    for place in places[np.argsort(-total[places], kind="stable")[:_MAX_OUTDATED_MATCHES]]:
        is_a_guess = np.isinf(index.layout["until"][place])
        if is_a_guess and np.count_nonzero(rivals > total[place]) >= _MAX_RANK_OF_A_GUESS:
            continue
        successors = index.places_of_nodes(index.successor_ids(index.node_at(place).id))
        successors = successors[searchable[successors]]
        boost[successors] = np.maximum(boost[successors], total[place] - total[successors])
        matched[successors] = True
    return Scores(scores.features | {"newer": boost, "outdated": outdated.astype(np.float32)}, matched)
