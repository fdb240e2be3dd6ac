"""Joins what a node says to the node's standing, which decides whether and when it counts."""

from collections import defaultdict
from collections.abc import Sequence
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
    if node.purged or (node.expires_at and node.expires_at <= moment):
        return False
    return node.status in ("active", "archived") or (node.status == "superseded" and bool(node.superseded_by))


def counting(evidence: Sequence[Evidence], moment: datetime) -> list[Evidence]:
    """Returns the evidence that counts. A duplicate counts only while the memory it was merged into does."""
    valid = [one for one in evidence if counts(one.node, moment)]
    duplicates: dict[str | None, list[Evidence]] = defaultdict(list)
    for one in valid:
        if one.node.merged:
            duplicates[one.node.superseded_by].append(one)
    kept = [one for one in valid if not one.node.merged]
    for one in kept:  # the list grows, so that a duplicate's own duplicates are reached
        kept.extend(duplicates.pop(one.node.id, ()))
    return kept
