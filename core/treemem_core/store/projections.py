"""Stores what every projection has: its version, its queue of changed nodes, and its checkpoints.

The queue is searched with `prepare=False`. It is usually empty, and Postgres would keep a prepared
statement's plan from such a time, which then scans the whole queue for each batch of a burst of writes.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from treemem_core.store import search_blocks
from treemem_core.store.database import Connection
from treemem_core.store.queries import node_keys, query
from treemem_core.store.tables import PROJECTION_TABLES

BEFORE_ALL = ""
"""The position of a queue entry that every read has to wait for."""
_IDS_PER_ROW = 50  # With more, Postgres would store a row's ids out of line.


class QueueEntry(NamedTuple):
    """A node that a projection has yet to read. `serial` names its row, which may list other nodes too."""

    serial: int
    space: UUID
    id: str
    position: str
    content_bytes: int


class Revision(NamedTuple):
    """The state of a space's checkpoint when a batch was read. The batch commits only if it still holds."""

    number: int
    table_oid: int


class OldestEntry(NamedTuple):
    """Where a projection stands in a space that it has not caught up with."""

    position: str
    age_seconds: float


class Backlog(NamedTuple):
    """How many nodes a projection has queued, and the age of the oldest that is not background work."""

    nodes: int
    background_nodes: int
    lag_seconds: float


def versions(connection: Connection) -> dict[str, int]:
    """Returns the stored version of each projection, by name."""
    return dict(connection.execute(query("projection_versions")).fetchall())


def start_over(connection: Connection, projection: str, version: int) -> None:
    """Records a projection's version, and queues every node for it as background work."""
    connection.execute(query("set_projection_version"), {"projection": projection, "version": version})
    connection.execute(query("enqueue_all_nodes"), {"projection": projection, "per_row": _IDS_PER_ROW})


def enqueue(connection: Connection, ids: Mapping[UUID, Sequence[str]], positions: Mapping[UUID, str]) -> None:
    """Queues changed nodes for every projection. `positions` gives each space's first event in the batch."""
    # Each row's ids are sent as one text, which the query splits, since an array cannot hold uneven arrays.
    rows = [
        (space, " ".join(of_space[start : start + _IDS_PER_ROW]))
        for space, of_space in ids.items()
        for start in range(0, len(of_space), _IDS_PER_ROW)
    ]
    if rows:
        params = node_keys(rows) | {"positions": [positions[space] for space, _ in rows]}
        connection.execute(query("enqueue_changed_nodes"), params)


def fence(connection: Connection, spaces: list[UUID]) -> None:
    """Locks the spaces' checkpoints in order, and moves them on, which voids any batch in flight there."""
    connection.execute(query("fence_projections"), {"spaces": spaces})


def discard(connection: Connection, space: UUID, node_ids: Sequence[str] | None = None) -> None:
    """Deletes what the projections have derived from some nodes, or from a whole space.

    The fold calls this when it erases text. It first fences the space, so that a worker
    which has already read that text cannot commit what it derives from it.
    """
    fence(connection, [space])
    for table in PROJECTION_TABLES:
        if node_ids is None:
            connection.execute(query("delete_spaces", table=table), {"spaces": [space]})
        else:
            delete_rows(connection, table, [(space, node_id) for node_id in node_ids])
    if node_ids is not None:  # a whole space's blocks go with the rest of its rows
        search_blocks.discard(connection, space, node_ids)


def delete_rows(connection: Connection, table: str, nodes: Sequence[tuple[UUID, str]]) -> None:
    """Deletes all the rows that a projection's table has for these nodes."""
    connection.execute(query("delete_rows_of_nodes", table=table), node_keys(nodes))


def names_with_work(connection: Connection) -> list[str]:
    """Returns the names of the projections whose queue is not empty."""
    return [name for (name,) in connection.execute(query("projections_with_work"), prepare=False)]


def has_more_than(connection: Connection, projection: str, nodes: int) -> bool:
    """Returns whether a projection has over this many nodes queued, not counting its background work."""
    params = {"projection": projection, "nodes": nodes}
    return bool(connection.execute(query("projection_has_more_than"), params, prepare=False).rowcount)


def spaces_with_work(
    connection: Connection, projection: str, background: bool, after: UUID, limit: int
) -> list[UUID]:
    """Returns the spaces that have queued nodes, in order of their ids, starting after the one given."""
    params = {"projection": projection, "background": background, "after": after, "rows": limit}
    return [space for (space,) in connection.execute(query("spaces_with_work"), params, prepare=False)]


def entries(
    connection: Connection, projection: str, background: bool, spaces: list[UUID], per_space: int
) -> list[QueueEntry]:
    """Returns the oldest entries of each of these spaces: either its background work, or the rest."""
    params = {"projection": projection, "background": background, "spaces": spaces, "rows": per_space}
    return list(map(QueueEntry._make, connection.execute(query("projection_entries"), params, prepare=False)))


def revisions(connection: Connection, projection: str, spaces: list[UUID]) -> dict[UUID, Revision]:
    """Returns the revision of each space's checkpoint, which is 0 before its first commit."""
    rows = connection.execute(query("projection_revisions"), {"projection": projection, "spaces": spaces})
    return {space: Revision(number, table_oid) for space, number, table_oid in rows}


def advance(
    connection: Connection, projection: str, batch: Collection[QueueEntry], expected: Mapping[UUID, Revision]
) -> dict[UUID, int]:
    """Moves the checkpoints past a batch, and removes its entries from the queue.

    The batch has to hold the first of each space's `entries`, with none left out between them.
    Returns the new revision of each space. A space whose checkpoint someone else has moved is left
    out, and its entries stay queued.
    """
    reached: dict[UUID, str] = {}
    for entry in batch:
        reached[entry.space] = max(reached.get(entry.space, BEFORE_ALL), entry.position)
    params = {
        "projection": projection,
        "spaces": list(reached),
        "positions": list(reached.values()),
        "revisions": [expected[space].number for space in reached],
        "table": next(iter(expected.values())).table_oid,
    }
    rows = connection.execute(query("advance_projection"), params)
    advanced = {space: expected[space].number + 1 for (space,) in rows}
    if advanced:
        taken = Counter(entry.serial for entry in batch if entry.space in advanced)
        params = {"serials": list(taken), "counts": list(taken.values())}
        connection.execute(query("dequeue_projection_entries"), params, prepare=False)
    return advanced


def oldest_entry(connection: Connection, projection: str, space: UUID, up_to: str) -> OldestEntry | None:
    """Returns a space's oldest entry at or before a position, or None if the projection has passed it."""
    params = {"projection": projection, "space": space, "position": up_to}
    row = connection.execute(query("oldest_projection_entry"), params, prepare=False).fetchone()
    return OldestEntry(*row) if row else None


def backlogs(connection: Connection) -> dict[str, Backlog]:
    """Returns the backlog of each projection, by name."""
    return {name: Backlog(*figures) for name, *figures in connection.execute(query("projection_backlogs"))}
