"""Spreads a match to whatever superseded it, or probably changes it.

Every array here has one value for each *place*: a passage's number in the index's `Layout`.
"""

import numpy as np

from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.scoring import FEATURE_WEIGHTS, Scores

_MAX_OUTDATED_MATCHES = 50
# A probable change is brought in only for this many of the best matches, or it would push out real ones.
_MAX_RANK_OF_A_GUESS = 5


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
