"""Joins what a node says to the node's standing, which decides whether and when it counts."""

from datetime import datetime
from typing import NamedTuple

from treemem_core.graph.statements import NodeGraph
from treemem_core.tree.links import TRUST
from treemem_core.tree.state import NodeState


class Evidence(NamedTuple):
    """A node that counts, without its content, and what it says."""

    node: NodeState
    graph: NodeGraph

    @property
    def order(self) -> tuple[datetime, str, bool, str]:
        """Returns what sorts evidence from the earliest to the latest."""
        return (
            self.node.at,
            self.node.stated or self.node.created_position,
            self.node.is_extracted,
            self.node.id,
        )

    @property
    def trust(self) -> int:
        """Returns how far its source is trusted. A higher number is more."""
        return TRUST[self.node.source]


def counts(node: NodeState, moment: datetime) -> bool:
    """Returns whether a node is evidence at a moment.

    A superseded node still tells what was true before, unless it was withdrawn with its source's text.
    """
    if node.expires_at and node.expires_at <= moment:
        return False
    return node.status in ("active", "archived") or (node.status == "superseded" and bool(node.superseded_by))
