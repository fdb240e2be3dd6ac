"""Gives the part of a node's text that is worth searching, quoting and extracting from.

A memory is taken as written. An observation loses its HTML markup, its inline data and treemem's own output.
The search projection works this out once and stores it, and every other reader uses the stored text.
"""

import re
from collections.abc import Collection
from uuid import UUID

from treemem_core.languages.html import is_page, page_text
from treemem_core.prompts.builder import may_have_own_output, without_own_output
from treemem_core.store import search, trees
from treemem_core.store.database import Connection
from treemem_core.store.tables import NODES
from treemem_core.tree.state import Content, NodeState

_INLINE_DATA = re.compile(r"(data:[\w.+/-]{1,60};base64,)[A-Za-z0-9+/=]{100,}")


def own_text(node: NodeState) -> str:
    """Returns a node's text as it was written, or "" if it has no content."""
    text: str = (node.content or {}).get("text", "")
    return text


def readable(text: str, layer: str) -> str:
    """Works out the readable text of a node on this layer of the tree."""
    if layer != "observation":
        return text
    if "<" in text and is_page(text):
        text = page_text(text) or text
    if ";base64," in text:
        text = _INLINE_DATA.sub(r"\1…", text)
    return without_own_output(text)


def readable_texts(connection: Connection, space: UUID, nodes: Collection[NodeState]) -> dict[str, str]:
    """Returns each node's readable text by id. It parses only a version that search has no text for."""
    texts = {node.id: own_text(node) for node in nodes}
    marked = [node for node in nodes if node.layer == "observation" and _may_lose_text(texts[node.id])]
    stored = search.stored_texts(connection, space, marked) if marked else {}
    for node in marked:
        if (node.id, node.version) not in stored:
            texts[node.id] = readable(texts[node.id], node.layer)
        elif (text := stored[node.id, node.version]) is not None:
            texts[node.id] = text
    return texts


def _may_lose_text(text: str) -> bool:
    """Returns whether an observation may have markup, inline data or treemem's own output."""
    return "<" in text or ";base64," in text or may_have_own_output(text)


def readable_contents(connection: Connection, space: UUID, ids: list[str]) -> dict[str, Content | None]:
    """Loads the content of these nodes, with the readable text in the place of the text as written."""
    nodes = [node for _, node in trees.by_id(connection, NODES, {space: ids})]
    texts = readable_texts(connection, space, nodes)
    return {node.id: node.content and node.content | {"text": texts[node.id]} for node in nodes}
