"""Stores what each node says about entities, and finds those nodes by the keys of their names."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from treemem_core.store import projections
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.tables import NODES, Table
from treemem_core.tree.state import NodeState

GRAPH = "graph"


@dataclass(slots=True)
class GraphNode:
    """A row of `graph_nodes`. The migration that made the table describes its columns."""

    id: str
    states: bool
    position: str
    graph: str


@dataclass(slots=True)
class _GraphKey:
    id: str
    states: bool
    position: str
    key: int


class GraphRow(NamedTuple):
    """A node's row, and the keys under which it is found."""

    node: GraphNode
    keys: Collection[int]


_GRAPH_NODES: Table[GraphNode] = Table("graph_nodes", GraphNode, "id")
_GRAPH_KEYS: Table[_GraphKey] = Table("graph_keys", _GraphKey, "id, key")


def save(connection: Connection, rows: Mapping[tuple[UUID, str], GraphRow | None]) -> None:
    """Replaces the rows of these nodes. A node with None is left with no row."""
    for table in (_GRAPH_NODES, _GRAPH_KEYS):
        projections.delete_rows(connection, table.name, list(rows))
    nodes: dict[UUID, list[GraphNode]] = defaultdict(list)
    keys: dict[UUID, list[_GraphKey]] = defaultdict(list)
    for (space, _), row in rows.items():
        if row:
            nodes[space].append(row.node)
            keys[space] += [
                _GraphKey(row.node.id, row.node.states, row.node.position, key) for key in row.keys
            ]
    _GRAPH_NODES.insert_by_space(connection, nodes)
    _GRAPH_KEYS.insert_by_space(connection, keys)


def latest_ids(connection: Connection, space: UUID, limit: int) -> list[str]:
    """Returns the latest nodes that state something, and then the latest that only mention a name."""
    return [id for (id,) in connection.execute(query("latest_graph_ids"), {"space": space, "rows": limit})]


def ids_by_key(
    connection: Connection, space: UUID, keys: Collection[int], states: bool, limit: int
) -> list[list[str]]:
    """Returns the latest nodes for each key: those that state something, or else those that do not."""
    params = {"space": space, "keys": list(keys), "states": states, "rows": limit}
    return [ids for (ids,) in connection.execute(query("graph_ids_by_key"), params)]


def load(connection: Connection, space: UUID, ids: Collection[str]) -> Iterator[tuple[NodeState, str | None]]:
    """Yields these nodes as they are now, without their content, each with its row's JSON, if any."""
    sql = query("graph_evidence", columns=NODES.columns.replace("content", "NULL"))
    for graph, *fields in connection.execute(sql, {"space": space, "ids": list(ids)}, binary=True):
        yield NODES.record(fields), graph
