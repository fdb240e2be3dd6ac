"""Joins a candidate from the index with its node from the store."""

from dataclasses import dataclass, replace

from treemem_core.languages.passages import PASSAGE_BYTES
from treemem_core.search.top_k import Candidate
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Hit


@dataclass(frozen=True)
class Match:
    """Holds a node that may become a hit, while the order of the hits is still being settled."""

    view: TreeView
    node: NodeState
    candidate: Candidate
    text: str
    """The node's readable text."""
    question_text: str
    """The readable text of the turn whose question it answers, or ""."""

    @property
    def score(self) -> float:
        """Returns the sum of the signals' shares."""
        return sum(self.candidate.why.values())

    @property
    def passage(self) -> str:
        """Returns the passages that matched, or the text's start if the node changed after it was scored."""
        spans = self.candidate.spans if self.node.version == self.candidate.version else [(0, PASSAGE_BYTES)]
        pieces, previous_stop = [], spans[0][0]
        for start, stop in spans:
            if start > previous_stop:
                pieces.append("… ")
            pieces.append(self.text[start:stop])
            previous_stop = stop
        return "".join(pieces).strip()

    def with_signal(self, signal: str, share: float) -> "Match":
        """Returns a copy in which `signal` adds `share` more to the score."""
        why = self.candidate.why | {signal: self.candidate.why.get(signal, 0.0) + share}
        return replace(self, candidate=replace(self.candidate, why=why))

    def to_hit(self) -> Hit:
        """Returns the match as the API reports it."""
        return Hit(
            **self.view.fields(self.node),
            score=self.score,
            why=self.candidate.why,
            space=self.view.tree.space.name,
            passage=self.passage,
            repeats=self.candidate.repeats,
        )


def best_first(matches: list[Match]) -> list[Match]:
    """Sorts by score. Matches with equal scores keep their order."""
    return sorted(matches, key=lambda match: match.score, reverse=True)
