"""Forgets and restores nodes on behalf of an import.

A node that an import forgets gets a mark in its metadata. By that a later import tells it from a node that a
person has forgotten, which it must not restore.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treemem._space import Space
from treemem_schemas import events
from treemem_schemas.api import History, Node, Purged
from treemem_schemas.errors import Unauthorized

_MARK_FIELD = "outdated_by_import"


class Marked(NamedTuple):
    """A node that an import has forgotten. `refill` has the arguments that bring back its purged content."""

    id: str
    metadata: dict[str, Any]
    refill: dict[str, Any] | None

    @property
    def mark(self) -> Any:
        """The time of the conversation that outdated the node, in ISO 8601, or else True."""
        return self.metadata[_MARK_FIELD]


def is_purged(node: Node) -> bool:
    """Returns whether upkeep has dropped a forgotten node's content, and so any mark."""
    return node.status == "discarded" and not node.text


def may_be_marked(node: Node) -> bool:
    """Returns whether a node has the mark, or may have had it."""
    return is_purged(node) or (node.status in ("active", "discarded") and _MARK_FIELD in node.metadata)


async def read_marked(space: Space, node: Node) -> Marked | None:
    """Returns a node if it has the mark. For a purged node, the API has to read the space's log."""
    metadata, refill = node.metadata, None
    if is_purged(node):
        reply = await space.read("purged", History, Purged, {}, id=node.id)
        refill = reply.refill and reply.refill | {"category": reply.category}
        metadata = (refill or {}).get("metadata") or {}
    return Marked(node.id, metadata, refill) if _MARK_FIELD in metadata else None


@dataclass
class Revisions:
    """The nodes that an import has to forget, each with its mark, and those that it has to restore."""

    noun: str
    outdated: list[tuple[Node, str | bool]] = field(default_factory=list)
    returned: list[Marked] = field(default_factory=list)

    async def write(self, space: Space) -> list[str]:
        """Forgets and restores the nodes, and returns notices about it."""
        try:
            async with space.in_batch():
                for node, mark in self.outdated:
                    await _forget(space, node, mark)
                for marked in self.returned:
                    await _restore(space, marked)
        except Unauthorized:
            return [f"this token may only append, so the {self.noun} of an earlier import stay as they are"]
        counts = {"are no longer current, and are forgotten": len(self.outdated)}
        counts["are current again"] = len(self.returned)
        return [f"{self.noun} of an earlier import that {what}: {n:,}" for what, n in counts.items() if n]


async def _forget(space: Space, node: Node, mark: str | bool) -> None:
    if node.status == "archived":  # An archived node takes no update.
        await space.write(events.RestoredV2, {"id": node.id})
    await space.write(events.Updated, {"id": node.id, "metadata": {**node.metadata, _MARK_FIELD: mark}})
    await space.write(events.ForgottenV2, {"id": node.id})


async def _restore(space: Space, node: Marked) -> None:
    if node.refill:
        await space.write(events.RefilledV2, {"id": node.id, **node.refill})
    else:
        await space.write(events.RestoredV2, {"id": node.id})
    metadata = {name: value for name, value in node.metadata.items() if name != _MARK_FIELD}
    await space.write(events.Updated, {"id": node.id, "metadata": metadata})
