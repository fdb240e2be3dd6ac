"""A small space's short, active nodes and all that weighs them, so that a recall need not read them."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from treemem_core.store.database import Connection
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import NODES, TASKS, USAGE
from treemem_core.tree.branches import task_id
from treemem_core.tree.state import Tree

MOST_NODES, _LONGEST_BYTES = 3000, 4000
_BYTES_OF_A_NODE = 3000


class Mirror:
    def __init__(self) -> None:
        self._tree: Tree | None = None
        self._outgrown = False

    @property
    def bytes(self) -> int:
        """An estimate."""
        return _BYTES_OF_A_NODE * len(self._tree.nodes) if self._tree else 0

    def catch_up(self, connection: Connection, tenant: str, name: str, changed: Iterable[str]) -> None:
        """`changed` are the ids of the nodes that have changed since the last call."""
        if self._outgrown:
            return
        space = SpaceReader(connection, tenant, name)
        state, tree, self._tree = space.tree.space, self._tree, None
        if sum(count for key, count in state.counts.items() if key.startswith("status:")) > MOST_NODES:
            self._outgrown = True
            return
        given: dict[str, Any] = {"space": space.id, "since": (tree and tree.space.position) or ""}
        tree = replace(tree, space=state) if tree else space.tree
        for id in changed:
            tree.nodes.pop(id, None)
        tree.nodes |= {
            n.id: n for n in NODES.select(connection, "short_nodes_since", bytes=_LONGEST_BYTES, **given)
        }
        tree.usage |= {usage.id: usage for usage in USAGE.select(connection, "rows_since", **given)}
        tree.tasks |= {task.id: task for task in TASKS.select(connection, "rows_since", **given)}
        self._tree = tree

    def part(self, ids: Collection[str]) -> Tree | None:
        """A copy that holds these nodes, unless one of them is not here."""
        if not (tree := self._tree) or not all(id in tree.nodes for id in ids):
            return None
        nodes = {id: tree.nodes[id] for id in ids}
        tasks = {task_id(node.task) for node in nodes.values() if node.task}
        return Tree(
            tree.space,
            nodes,
            {id: tree.usage[id] for id in ids if id in tree.usage},
            {id: tree.tasks[id] for id in tasks if id in tree.tasks},
        )
