"""Reads a whole space cheaply for the inspector: the start of each node's text, and events by number."""

import re
from typing import Any

import orjson

from treemem_core.store.database import scalar
from treemem_core.store.queries import query
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import NODES, TASKS, USAGE
from treemem_core.tree.state import Tree
from treemem_schemas.position import Position

_CONTENT_PREFIX = '{"text":"'
_LONGEST_ESCAPE = len(r"\u0000")
# Matches the start of the text in clipped JSON, and stops before an escape that was cut in two.
# Postgres cannot parse the JSON itself, because it may hold NUL.
_TEXT_PREFIX = re.compile(re.escape(_CONTENT_PREFIX) + r'((?:[^"\\]+|\\u[0-9a-f]{4}|\\[^u])*)')


def load_clipped_tree(space: SpaceReader, limit: int, min_characters: int) -> Tree:
    """Returns up to `limit` nodes, each with at least the first `min_characters` of its text.

    Branches are taken first, then the nodes that await review, then those that changed last.
    """
    tree, connection = space.tree, space.connection
    sql = query("outline_nodes", columns=NODES.columns.replace("content", "NULL"))
    prefix_chars = len(_CONTENT_PREFIX) + min_characters * _LONGEST_ESCAPE
    params = {"space": space.id, "rows": limit, "chars": prefix_chars}
    to_load_whole = []
    for *row, start in connection.execute(sql, params, binary=True):
        node = NODES.record(row)
        tree.nodes[node.id] = node
        if start and (text := _TEXT_PREFIX.match(start)):
            node.content = {"text": orjson.loads(f'"{text[1]}"')}
        elif start:
            to_load_whole.append(node.id)
    tree.nodes |= {node.id: node for node in space.nodes(to_load_whole)}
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
