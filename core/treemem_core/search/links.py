"""Spreads a match to the rest of its burst of turns, and to whatever superseded or probably changes it.

Every array here has one value for each *place*: a passage's number in the index's `Layout`.
"""

import numpy as np

from treemem_core.search.index import Index
from treemem_core.search.layout import Array, Layout, shifted
from treemem_core.search.scoring import FEATURE_WEIGHTS, Scores

# How many turns a match spreads through a burst, and what each step takes off its score.
_BURST_REACH = 2
_BURST_STEP_COST = 3.0
_MAX_OUTDATED_MATCHES = 50
# A probable change is brought in only for this many of the best matches, or it would push out real ones.
_MAX_RANK_OF_A_GUESS = 5


def boost_bursts(layout: Layout, scores: Scores, searchable: Array) -> Scores:
    """Adds the feature `neighbours.burst`, which keeps the parts of one remark close together.

    Of "got the job", "at stripe" and "lol", the first two are found together. A single word that is no name
    or number, as the third is, passes a match on but gains nothing.
    """
    if not layout.continues_a_burst.any():
        return scores
    own = scores.total()
    spread = np.where(scores.matched, own, -np.inf)
    for _ in range(_BURST_REACH):
        from_before = np.where(layout.continues_a_burst, shifted(spread, 1), -np.inf)
        from_after = np.where(shifted(layout.continues_a_burst, -1), shifted(spread, -1), -np.inf)
        spread = np.maximum(spread, np.maximum(from_before, from_after) - _BURST_STEP_COST)
    gains = searchable & (~layout["fragment"] | layout["telling"]) & (spread > own)
    boost = np.where(gains, spread - own, 0).astype(np.float32) + scores.features.get("neighbours.burst", 0)
    return Scores(scores.features | {"neighbours.burst": boost}, scores.matched | gains)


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
