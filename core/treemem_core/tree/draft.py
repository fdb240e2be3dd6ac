"""The changes of an event that touches several nodes, gathered without changing the tree."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from treemem_core.tree.state import Change, NodeState, Past, Tree, Usage
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry
from treemem_schemas.ids import progress_id


class Unloaded(Exception):
    """The event leads to records that this part of the tree has yet to load."""

    def __init__(self, ids: set[str]) -> None:
        self.ids = ids


def retire(node: NodeState) -> Past:
    return Past(replace(node, status="superseded") if node.status == "active" else node)


class Draft:
    def __init__(self, tree: Tree, entry: Entry) -> None:
        self._tree, self.entry = tree, entry
        self._nodes: dict[str, NodeState] = {}
        self._usage: dict[str, Usage] = {}
        self._past: list[Past] = []

    def nodes(self, ids: Collection[str]) -> list[NodeState]:
        """Those that exist, as this event has left them so far."""
        tree = self._tree
        unknown = {id for id in ids if id not in self._nodes and id not in tree.nodes}
        if tree.looked_up is not None and (lacking := unknown - tree.looked_up):
            raise Unloaded(lacking)
        return [self._nodes.get(id) or tree.nodes[id] for id in dict.fromkeys(ids) if id not in unknown]

    def node(self, node_id: str) -> NodeState:
        if not (found := self.nodes([node_id])):
            raise NotFound(f"{node_id} is not a node of this space")
        return found[0]

    def usage(self, node_id: str) -> Usage:
        """A copy to change. Its node must have been looked up."""
        if node_id not in self._usage:
            self._usage[node_id] = replace(self._tree.usage.get(node_id) or Usage(id=node_id))
        return self._usage[node_id]

    def derived(self, node: NodeState) -> list[NodeState]:
        """The nodes that still name this one as a source."""
        usage = self._usage.get(node.id) or self._tree.usage.get(node.id)
        return [other for other in self.nodes(usage.derived if usage else []) if node.id in other.sources]

    def link(self, node_id: str, sources: Collection[str]) -> None:
        for source in map(self.node, sources):
            if source.status == "erased":
                raise Conflict(f"the node {source.id} has been erased")
            # A summary's turns are many and ever changing, and each knows the summary.
            if (
                node_id != progress_id(source.task or "")
                and source.id not in (own := self.usage(node_id)).inputs
            ):
                own.inputs = [*own.inputs, source.id]
            if node_id not in (usage := self.usage(source.id)).derived:
                usage.derived = [*usage.derived, node_id]

    def put(self, node: NodeState) -> NodeState:
        self._nodes[node.id] = node
        return node

    def mark(self, node: NodeState, **fields: Any) -> NodeState:
        """Changes how a node stands to others. That makes no version, so it fails no writer's `version`."""
        return self.put(replace(node, position=self.entry.position, **fields))

    def revise(self, node: NodeState, **fields: Any) -> NodeState:
        self.keep(node)
        version = node.last_version + 1
        return self.mark(node, version=version, last_version=version, updated_at=self.entry.time, **fields)

    def keep(self, node: NodeState) -> None:
        self._past.append(retire(node))

    def changes(self) -> list[Change]:
        return [*self._past, *self._nodes.values(), *self._usage.values()]
