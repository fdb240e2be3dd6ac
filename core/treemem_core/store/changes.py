"""Reads what a run of a space's events has changed, for `watch`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import HISTORY, JOURNAL
from treemem_core.tree.state import JournalLine, NodeState


class Version(NamedTuple):
    """One version of a node, without its content.

    `position` is where this version last changed, and `size` is None if its content is gone.
    """

    id: str
    version: int
    type: str
    task: str | None
    created_position: str
    position: str
    size: int | None
    is_current: bool


class Head(NamedTuple):
    """The position of a space's last folded event, and that of the event which has parked it."""

    position: str | None = None
    parked_at: str | None = None


def applied_lines(space: SpaceReader, since: str, left_out: Collection[str], limit: int) -> list[JournalLine]:
    """Returns the journal's next applied events after a position, except those of the types `left_out`."""
    return space.select(JOURNAL, "applied_lines", since=since, left_out=list(left_out), rows=limit)


def changed_versions(space: SpaceReader, lines: Sequence[JournalLine]) -> dict[str, list[Version]]:
    """Returns, by id, the nodes that these events name, created or were the last to change.

    Each comes with its versions since the first of the events, oldest first, and the current one last.
    """
    params = {
        "space": space.id,
        "first": lines[0].position,
        "last": lines[-1].position,
        "subjects": [line.subject for line in lines if line.subject],
    }
    versions = defaultdict(list)
    for row in space.connection.execute(query("changed_versions"), params, prepare=False):
        versions[row[0]].append(Version(*row))
    return {node_id: found for node_id, found in versions.items() if found[-1].is_current}


def load_versions(space: SpaceReader, versions: Collection[Version]) -> dict[tuple[str, int], NodeState]:
    """Returns these versions whole, by id and version."""
    nodes = space.nodes({one.id for one in versions if one.is_current})
    if past := [one for one in versions if not one.is_current]:
        ids, numbers = [one.id for one in past], [one.version for one in past]
        nodes += space.with_weights(space.select(HISTORY, "past_versions", ids=ids, versions=numbers))
    return {(node.id, node.version): node for node in nodes}


def heads(connection: Connection, spaces: Collection[UUID]) -> dict[UUID, Head]:
    """Returns the head of each of these spaces that exists."""
    rows = connection.execute(query("space_heads"), {"spaces": list(spaces)}, binary=True, prepare=False)
    return {space: Head(position, parked_at) for space, position, parked_at in rows}
