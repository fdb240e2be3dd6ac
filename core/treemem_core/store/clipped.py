"""Reads nodes with only the start of their text, since a whole content can run to megabytes."""

import re
from typing import Any

import orjson

from treemem_core.store import trees
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.tables import NODES
from treemem_core.tree.state import NodeState

_CONTENT_PREFIX = '{"text":"'
_LONGEST_ESCAPE = len(r"\u0000")
# Matches the start of the text in clipped JSON, and stops before an escape that was cut in two.
# Postgres cannot parse the JSON itself, because it may hold NUL.
_TEXT_PREFIX = re.compile(re.escape(_CONTENT_PREFIX) + r'((?:[^"\\]+|\\u[0-9a-f]{4}|\\[^u])*)')


def select(connection: Connection, name: str, min_characters: int, **params: Any) -> list[NodeState]:
    """Returns nodes of the space `params["space"]`, each with at least `min_characters` of its text.

    The named query selects `{columns}`, and then `left(content, %(chars)s)`.
    """
    sql = query(name, columns=NODES.columns.replace("content", "NULL"))
    prefix_chars = len(_CONTENT_PREFIX) + min_characters * _LONGEST_ESCAPE
    nodes, to_load_whole = {}, []
    for *row, start in connection.execute(sql, params | {"chars": prefix_chars}, binary=True):
        node = NODES.record(row)
        nodes[node.id] = node
        if start and (text := _TEXT_PREFIX.match(start)):
            node.content = {"text": orjson.loads(f'"{text[1]}"')}
        elif start:
            to_load_whole.append(node.id)
    nodes |= {node.id: node for _, node in trees.by_id(connection, NODES, {params["space"]: to_load_whole})}
    return list(nodes.values())
