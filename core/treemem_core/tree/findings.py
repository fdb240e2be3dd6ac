"""Keeps what upkeep's review has found: suspect texts, and pairs of memories that contradict each other.

A finding is kept in the `Usage.findings` of each of its nodes, under the id of the other node, or under the
node's own id if there is no other. It holds no text. Whether it is still open follows from its nodes.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from treemem_core.tree.draft import Draft
from treemem_core.tree.state import Change, NodeState, Tree, Usage
from treemem_schemas.events import Approved, Entry

_MAX_FINDINGS_PER_NODE = 16


class OpenFinding(NamedTuple):
    """A finding that nobody has resolved. Its nodes are in the order in which they were said."""

    time: datetime
    kind: str
    ids: list[str]


def record(draft: Draft, node: NodeState, other: NodeState) -> None:
    """Notes a finding about these versions of two nodes. For a suspect text, both are the same node."""
    for own, other_id in ((node, other.id), (other, node.id)):
        usage = draft.usage(own.id)
        kept = [item for item in (usage.findings or {}).items() if item[0] != other_id]
        note = {"version": own.version, "time": draft.entry.time.isoformat(), "approved": False}
        usage.findings = dict([*kept, (other_id, note)][-_MAX_FINDINGS_PER_NODE:])


def close_approved(tree: Tree, entry: Entry, changes: list[Change]) -> list[Change]:
    """Returns an event's changes, with the one that closes a node's findings if the event approves it."""
    data = entry.event.data
    if isinstance(data, Approved) and (usage := tree.usage.get(data.id)) and usage.findings:
        approved = {other_id: note | {"approved": True} for other_id, note in usage.findings.items()}
        return [replace(usage, findings=approved), *changes]
    return changes


def is_recorded(usage: Mapping[str, Usage], node: NodeState, other: NodeState) -> bool:
    """Returns whether a contradiction between these versions of two nodes has been found already."""
    notes = [(own, _note(usage, own, partner)) for own, partner in ((node, other), (other, node))]
    return all(note.get("version") == own.version for own, note in notes)


def open_findings(nodes: list[NodeState], usage: Mapping[str, Usage]) -> list[OpenFinding]:
    """Returns the open findings among some nodes that have findings, newest first."""
    in_order = sorted(nodes, key=lambda node: (node.last_said, node.created_position, node.id))
    ranks = {node.id: rank for rank, node in enumerate(in_order)}
    found = []
    for node in in_order:
        for other_id, note in (usage[node.id].findings or {}).items():
            if ranks.get(other_id, -1) >= ranks[node.id] and _is_open(usage, node, in_order[ranks[other_id]]):
                time = datetime.fromisoformat(note["time"])
                if other_id == node.id:
                    found.append(OpenFinding(time, "suspect", [node.id]))
                else:
                    found.append(OpenFinding(time, "contradiction", [node.id, other_id]))
    return sorted(found, reverse=True)


def _is_open(usage: Mapping[str, Usage], node: NodeState, other: NodeState) -> bool:
    """Returns whether a finding still needs a person's decision."""
    if _note(usage, node, other).get("approved") or _note(usage, other, node).get("approved"):
        return False
    if node.id == other.id:
        return node.status == "quarantined"
    are_linked = node.changed_by == other.id or other.changed_by == node.id
    return node.status == other.status == "active" and not are_linked and is_recorded(usage, node, other)


def _note(usage: Mapping[str, Usage], node: NodeState, other: NodeState) -> dict[str, Any]:
    own = usage.get(node.id)
    return dict((own.findings or {}).get(other.id, {})) if own else {}
