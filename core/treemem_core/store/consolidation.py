"""Stores how far consolidation has read each space, and the keys by which it finds nodes that are alike.

If these are lost, consolidation reads the space again, and appends nothing that the tree already has.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
import numpy.typing as npt
from pgvector import Vector

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.tree.state import NodeState


class Cursor(NamedTuple):
    """The position `through` which a space has been consolidated, and its sessions that have yet to end.

    `overviews_from` is set in a space that is older than consolidation. What was written before that time
    starts no overview. Only the migration sets it.
    """

    through: str = ""
    open_sessions: frozenset[str] = frozenset()
    overviews_from: datetime | None = None


def cursor(connection: Connection, space: UUID, version: int) -> Cursor:
    """Returns a space's cursor. It is at the beginning if another version of the code saved it."""
    row = connection.execute(query("consolidation_cursor"), {"space": space, "version": version}).fetchone()
    return Cursor(row[0], frozenset(row[1]), row[2]) if row else Cursor()


def save_cursor(connection: Connection, space: UUID, version: int, cursor: Cursor) -> None:
    """Stores a space's cursor. The keys of erased and purged nodes go too, however far behind it is."""
    params = {"space": space, "version": version, "through": cursor.through}
    connection.execute(query("save_consolidation_cursor"), params | {"sessions": [*cursor.open_sessions]})
    connection.execute(query("drop_keys_of_emptied_nodes"), params)


def reset(connection: Connection, space: UUID) -> None:
    """Drops a space's cursor and keys."""
    for table in ("consolidations", "consolidation_keys"):
        connection.execute(query("delete_spaces", table=table), {"spaces": [space]})


def replace_keys(
    connection: Connection, space: UUID, nodes: Collection[NodeState], keys: Mapping[str, Collection[int]]
) -> None:
    """Drops the keys of these nodes, and stores those that `keys` gives by id."""
    connection.execute(query("drop_consolidation_keys"), {"space": space, "ids": [node.id for node in nodes]})
    if rows := [(node.id, key, node.created_position) for node in nodes for key in keys.get(node.id, ())]:
        columns = dict(zip(("ids", "keys", "positions"), map(list, zip(*rows, strict=True)), strict=True))
        connection.execute(query("add_consolidation_keys"), {"space": space, **columns})


def ids_with_keys(
    connection: Connection, space: UUID, keys: Collection[int], per_key: int
) -> dict[int, list[str]]:
    """Returns the newest nodes that have each key, newest first."""
    found = defaultdict(list)
    params = {"space": space, "keys": list(keys), "rows": per_key}
    for key, node_id in connection.execute(query("ids_with_consolidation_keys"), params):
        found[key].append(node_id)
    return dict(found)


def first_vectors(
    connection: Connection, tenant: str, space: UUID, model: str, ids: Collection[str]
) -> dict[str, npt.NDArray[np.float32]]:
    """Returns the vector of each node's first passage, where the model has made one."""
    params = {"tenant": tenant, "space": space, "model": model, "ids": list(ids)}
    rows = connection.execute(query("first_vectors"), params, binary=True)
    return {node_id: Vector.from_binary(binary).to_numpy() for node_id, binary in rows}
