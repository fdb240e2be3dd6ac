"""Derives what each node says about entities. Which entities those are is worked out on reading."""

from collections.abc import Mapping
from uuid import UUID

from treemem_core.graph.names import index_keys
from treemem_core.graph.reading import read_node
from treemem_core.projections.runner import NodeKey
from treemem_core.store import graph
from treemem_core.store.database import Connection
from treemem_core.store.graph import GraphNode, GraphRow
from treemem_core.tree.state import NodeState


class GraphProjection:
    """Implements `Projection`. A node that names no entity has no row."""

    name = graph.GRAPH
    version = 3

    def derive(self, node: NodeState) -> GraphRow | None:
        """Reads a node's statements and mentions, whatever its status."""
        found = read_node(node)
        keys = {key for reference in found.references() for key in index_keys(reference)}
        row = GraphNode(node.id, bool(found.statements), node.position, found.dumps())
        return GraphRow(row, keys) if keys else None

    def fallback(self, node: NodeState) -> None:
        """Leaves the node out of the graph."""

    def reusable(
        self, connection: Connection, nodes: Mapping[NodeKey, NodeState]
    ) -> dict[NodeKey, GraphRow | None]:
        """Reuses nothing, since only the start of a text is read, which costs about as much as a look-up."""
        return {}

    def save(
        self, connection: Connection, rows: Mapping[NodeKey, GraphRow | None], revisions: Mapping[UUID, int]
    ) -> None:
        """Stores the rows."""
        graph.save(connection, rows)
