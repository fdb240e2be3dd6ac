"""A candidate together with its node."""

from dataclasses import dataclass

from treemem_core.languages.passages import PASSAGE_BYTES
from treemem_core.search.top_k import Candidate
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView
from treemem_schemas.api.search import Hit


@dataclass(frozen=True)
class Found:
    view: TreeView
    node: NodeState
    candidate: Candidate
    text: str
    """The node's readable text."""
    asked_by: str
    """The readable text of the turn whose question it answers, if there is one."""

    @property
    def score(self) -> float:
        return sum(self.candidate.why.values())

    @property
    def passage(self) -> str:
        """The start of the text, if the node has changed since it was scored."""
        spans = self.candidate.spans if self.node.version == self.candidate.version else [(0, PASSAGE_BYTES)]
        text, pieces, end = self.text, [], spans[0][0]
        for start, stop in spans:
            pieces += ["… " * (start > end), text[start:stop]]
            end = stop
        return "".join(pieces).strip()

    def hit(self) -> Hit:
        return Hit(
            **self.view.fields(self.node),
            score=self.score,
            why=self.candidate.why,
            space=self.view.tree.space.name,
            passage=self.passage,
            repeats=self.candidate.repeats,
        )
