"""Reads a whole space cheaply for the inspector: the start of each node's text, and events by number."""

from typing import Any

from treemem_core.store import clipped
from treemem_core.store.database import scalar
from treemem_core.store.queries import query
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import TASKS, USAGE
from treemem_core.tree.state import Tree
from treemem_schemas.position import Position


def load_clipped_tree(space: SpaceReader, limit: int, min_characters: int) -> Tree:
    """Returns up to `limit` nodes, each with at least the first `min_characters` of its text.

    Branches and steps are taken first, then the nodes that await review, then those that changed last.
    """
    tree, connection = space.tree, space.connection
    nodes = clipped.select(connection, "outline_nodes", min_characters, space=space.id, rows=limit)
    tree.nodes |= {node.id: node for node in nodes}
    tree.usage = {usage.id: usage for usage in USAGE.select(connection, "rows_of_space", space=space.id)}
    tree.tasks = {task.id: task for task in TASKS.select(connection, "rows_of_space", space=space.id)}
    return tree


def event_count(space: SpaceReader) -> int:
    """Returns how many events the space has folded since it was last erased whole."""
    return int(scalar(space.connection, "event_count", space=space.id))


def nth_event(space: SpaceReader, number: int) -> Position | None:
    """Returns the position of the space's nth event, counting from 1, or None if it has fewer."""
    position = scalar(space.connection, "nth_event", space=space.id, number=number)
    return Position(position) if position else None


def numbered_snapshots(space: SpaceReader, limit: int) -> list[dict[str, Any]]:
    """Returns the latest snapshots, oldest first, each with the number of its `event`."""
    rows = space.connection.execute(
        query("numbered_snapshots"), {"space": space.id, "rows": limit}
    ).fetchall()
    return [dict(zip(("event", "position", "task", "name", "stage"), row, strict=True)) for row in rows[::-1]]
