"""Reads what is known of a space's user, for `profile`, and for a `context` that asks about the user."""

from collections.abc import Iterable
from datetime import UTC, datetime

from treemem_core.models.reading import Reading, base_model_of, category_of
from treemem_core.prompts.briefing import MAX_CHAIN
from treemem_core.search.document import text_hash
from treemem_core.store import vectors
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Node

_MAX_MEMORIES = 2000
_DEFAULT_IMPORTANCE = 0.5


def read_user_memories(space: SpaceReader, view: TreeView, embedder: str | None) -> list[Node]:
    """Returns the active memories that are about the user, and that belong to no task.

    A memory that a writer stored has no category in the tree. It gets one here from its stored reading, and
    also an importance, unless its writer gave one.
    """
    nodes = {node.id: view.node(node) for node in space.user_memories(_MAX_MEMORIES)}
    if embedder and base_model_of(embedder):
        hashes = {node.id: text_hash(node.text) for node in nodes.values() if not node.category}
        stored = vectors.readings(space.connection, space.tree.space.tenant, embedder, list(hashes.values()))
        for node_id, data in ((id, stored[key]) for id, key in hashes.items() if key in stored):
            statement, node = Reading.from_bytes(data).main_statement, nodes[node_id]
            is_given = node.importance != _DEFAULT_IMPORTANCE
            importance = node.importance if is_given else round(float(statement["importance"]), 2)
            labels = {"category": category_of(statement), "importance": importance}
            nodes[node_id] = node.model_copy(update=labels)
    return list(nodes.values())


def read_changers(space: SpaceReader, view: TreeView, nodes: Iterable[Node]) -> dict[str, Node]:
    """Returns, by id, the active nodes that probably change these, and those that change them in turn."""
    changers: dict[str, Node] = {}
    now = datetime.now(UTC)
    for _ in range(MAX_CHAIN):
        if not (ids := {node.changed_by for node in nodes if node.changed_by} - changers.keys()):
            break
        found = [node for node in space.nodes(ids) if node.status == "active" and node.content]
        nodes = [view.node(node) for node in found if not node.expires_at or node.expires_at > now]
        changers |= {node.id: node for node in nodes}
    return changers
