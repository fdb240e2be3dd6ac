"""Reads a whole space cheaply: its nodes with the start of their texts, and its events by number."""

import re
from typing import Any

import orjson

from treemem_core.store.database import scalar
from treemem_core.store.queries import query
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import NODES, TASKS, USAGE
from treemem_core.tree.state import Tree
from treemem_schemas.position import Position

_OPENING, _LONGEST_ESCAPE = '{"text":"', len(r"\u0000")
# Stops before an escape that was cut in two. Postgres cannot parse the JSON itself, which may hold NUL.
_TEXT = re.compile(re.escape(_OPENING) + r'((?:[^"\\]+|\\u[0-9a-f]{4}|\\[^u])*)')


def clipped_tree(space: SpaceReader, most: int, chars: int) -> Tree:
    """Branches, then what awaits review, then the latest changed. A text has `chars` characters or more."""
    tree, connection = space.tree, space.connection
    sql = query("outline_nodes", columns=NODES.columns.replace("content", "NULL"))
    given = {"space": space.id, "rows": most, "chars": len(_OPENING) + chars * _LONGEST_ESCAPE}
    unusual = []
    for *row, start in connection.execute(sql, given, binary=True):
        node = NODES.record(row)
        tree.nodes[node.id] = node
        if start and (text := _TEXT.match(start)):
            node.content = {"text": orjson.loads(f'"{text[1]}"')}
        elif start:
            unusual.append(node.id)
    tree.nodes |= {node.id: node for node in space.nodes(unusual)}
    tree.usage = {usage.id: usage for usage in USAGE.select(connection, "rows_of_space", space=space.id)}
    tree.tasks = {task.id: task for task in TASKS.select(connection, "rows_of_space", space=space.id)}
    return tree


def event_count(space: SpaceReader) -> int:
    return int(scalar(space.connection, "event_count", space=space.id))


def nth_event(space: SpaceReader, number: int) -> Position | None:
    """Counts from 1."""
    position = scalar(space.connection, "nth_event", space=space.id, number=number)
    return Position(position) if position else None


def numbered_snapshots(space: SpaceReader, most: int) -> list[dict[str, Any]]:
    """The latest, oldest first, each with the number of its `event`."""
    rows = space.connection.execute(query("numbered_snapshots"), {"space": space.id, "rows": most}).fetchall()
    return [dict(zip(("event", "position", "task", "name", "stage"), row, strict=True)) for row in rows[::-1]]
