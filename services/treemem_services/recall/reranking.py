"""Has a cross-encoder read the best candidates, and adds its opinion to their scores."""

from dataclasses import replace
from typing import TYPE_CHECKING

from treemem_core.languages.passages import PASSAGE_BYTES, questions
from treemem_services.recall.found import Found

if TYPE_CHECKING:
    from treemem_core.models.transformers import Reranker

RERANKED = 32
# What a logit adds to its own node's score, and the best of a branch to every node there.
_FOR_THE_NODE, _FOR_THE_BRANCH = 0.4, 0.3


def rerank(reranker: "Reranker", query: str, found: list[Found]) -> list[Found]:
    """It adds to a score and does not replace it, since it sees no neighbour, date or weight."""
    best = found[:RERANKED]
    logits = reranker.score(query, [_shown(one) for one in best])
    merits = (logits - logits.min()).tolist()
    branches = [(one.view.tree.space.name, one.node.session or one.node.path) for one in best]
    best_of_branch = dict(sorted(zip(branches, merits, strict=True)))
    lifted = []
    for one, merit, branch in zip(best, merits, branches, strict=True):
        share = {"reranker": _FOR_THE_NODE * merit + _FOR_THE_BRANCH * best_of_branch[branch]}
        lifted.append(replace(one, candidate=replace(one.candidate, why=one.candidate.why | share)))
    return sorted(lifted, key=lambda one: one.score, reverse=True) + found[RERANKED:]


def _shown(one: Found) -> str:
    """A reply comes after the question that it answers."""
    speaker = (one.node.content or {}).get("speaker")
    reply = f"{speaker}: {one.passage}" if speaker else one.passage
    return " ".join([*questions(one.asked_by[-PASSAGE_BYTES:])[-1:], reply])
