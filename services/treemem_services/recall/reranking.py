"""Has a cross-encoder read the best candidates, and adds its opinion to their scores."""

from dataclasses import replace
from typing import TYPE_CHECKING

from treemem_core.text.passages import PASSAGE_BYTES, questions
from treemem_services.recall.found import Found

if TYPE_CHECKING:
    from treemem_core.text.models.transformers import Reranker

RERANKED = 24
FACTOR = 0.25


def rerank(reranker: "Reranker", query: str, found: list[Found]) -> list[Found]:
    """It adds to a score and does not replace it, since it sees no neighbour, date or weight."""
    best = found[:RERANKED]
    logits = reranker.score(query, [_shown(one) for one in best])
    for index, lift in enumerate(FACTOR * (logits - logits.min())):
        candidate = best[index].candidate
        best[index] = replace(
            best[index], candidate=replace(candidate, why=candidate.why | {"reranker": float(lift)})
        )
    return sorted(best, key=lambda one: one.score, reverse=True) + found[RERANKED:]


def _shown(one: Found) -> str:
    """A reply comes after the question that it answers."""
    speaker = (one.node.content or {}).get("speaker")
    before = (one.asked_by.content or {}).get("text", "") if one.asked_by else ""
    return " ".join(
        [*questions(before[-PASSAGE_BYTES:])[-1:], f"{speaker}: {one.passage}" if speaker else one.passage]
    )
