"""Reranks the best matches: a cross-encoder reads each beside the query, and adds to its score."""

from typing import TYPE_CHECKING

from treemem_core.languages.passages import PASSAGE_BYTES, questions
from treemem_services.recall.match import Match, best_first

if TYPE_CHECKING:
    from treemem_core.models.reranker import Reranker

RERANKED_MATCHES = 32
# What a unit of logit adds to its own node's score, and what a branch's best logit adds to each node there.
_NODE_WEIGHT = 0.4
_BRANCH_WEIGHT = 0.3


def rerank(reranker: "Reranker", query: str, matches: list[Match]) -> list[Match]:
    """Reorders the first `RERANKED_MATCHES` matches, and leaves the rest behind them.

    The model's opinion adds to a score and does not replace it, since it sees no neighbour, date or weight.
    """
    top = matches[:RERANKED_MATCHES]
    logits = reranker.score(query, [_text_for_model(match) for match in top])
    gains = (logits - logits.min()).tolist()
    branches = [(match.view.tree.space.name, match.node.session or match.node.path) for match in top]
    best_gain_in = dict(sorted(zip(branches, gains, strict=True)))  # a branch's highest comes last, and stays
    reranked = [
        match.with_signal("reranker", _NODE_WEIGHT * gain + _BRANCH_WEIGHT * best_gain_in[branch])
        for match, gain, branch in zip(top, gains, branches, strict=True)
    ]
    return best_first(reranked) + matches[RERANKED_MATCHES:]


def _text_for_model(match: Match) -> str:
    """Returns a match's passage with its speaker, after the question that it answers, if there is one."""
    speaker = (match.node.content or {}).get("speaker")
    reply = f"{speaker}: {match.passage}" if speaker else match.passage
    return " ".join([*questions(match.question_text[-PASSAGE_BYTES:])[-1:], reply])
