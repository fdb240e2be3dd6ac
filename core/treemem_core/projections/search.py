"""Derives each node's search document. All reading of a new text starts here, and none is in the fold."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple
from uuid import UUID

import orjson

from treemem_core.languages.rules import asks_to_remember
from treemem_core.projections.runner import NodeKey
from treemem_core.search.document import (
    SearchDocument,
    assertion_in,
    build_document,
    build_plain_document,
    is_linkable_memory,
)
from treemem_core.search.readable import own_text, readable
from treemem_core.store import extract_queue, ocr_queue, search, trees, vectors
from treemem_core.store.database import Connection
from treemem_core.store.extract_queue import Queued
from treemem_core.store.tables import DOCUMENTS, StoredDocument
from treemem_core.tree.state import NodeState


class SearchRow(NamedTuple):
    """A node with its document, and whether it is a turn that asks to be remembered."""

    node: NodeState
    stored: StoredDocument
    is_urgent: bool = False


class SearchProjection:
    """Implements `Projection`. It also feeds the queues of embedding, OCR and extraction."""

    name = search.SEARCH
    version = 4

    def derive(self, node: NodeState) -> SearchRow:
        """Parses a node's text into its document."""
        text = readable(own_text(node), node.layer)
        if not text:
            return SearchRow(node, self._stored(node, text, None))
        stored = self._stored(node, text, build_document(node, text))
        if assertion := assertion_in(node):
            stored.topic = assertion.topic
        is_users_turn = node.layer == "observation" and node.role == "user"
        return SearchRow(node, stored, is_users_turn and asks_to_remember(own_text(node)))

    def fallback(self, node: NodeState) -> SearchRow:
        """Indexes a node by the plain words of its text as written."""
        text = own_text(node)
        return SearchRow(node, self._stored(node, text, build_plain_document(node, text) if text else None))

    def reusable(
        self, connection: Connection, nodes: Mapping[NodeKey, NodeState]
    ) -> dict[NodeKey, SearchRow]:
        """Keeps the document of a node whose status or links have changed, but not its content."""
        wanted = defaultdict(list)
        for (space, node_id), node in nodes.items():
            if node.position != node.created_position:
                wanted[space].append(node_id)
        rows = {}
        for space, stored in trees.by_id(connection, DOCUMENTS, wanted):
            node = nodes[space, stored.id]
            if (stored.version, stored.source_hash) == (self.version, _source_hash(node)):
                stored = replace(stored, node_version=node.version, category=_category(node))
                rows[space, node.id] = SearchRow(node, stored)
        return rows

    def save(
        self, connection: Connection, rows: Mapping[NodeKey, SearchRow], revisions: Mapping[UUID, int]
    ) -> None:
        """Stores the documents, and updates the queues of the jobs that follow search."""
        search.save(connection, {key: row.stored for key, row in rows.items()}, revisions)
        vectors.enqueue(connection, [key for key, row in rows.items() if row.stored.text_hashes])
        ocr_queue.enqueue(connection, {key: row.node for key, row in rows.items()})
        urgent, incomparable = [], []
        for (space, _), (node, stored, is_urgent) in rows.items():
            if node.stated and is_urgent:
                urgent.append((space, Queued(node.stated, node.id)))
            elif node.stated and node.layer != "observation" and not _is_comparable(node, stored):
                incomparable.append((space, Queued(node.stated, node.id)))
        extract_queue.hurry_facts(connection, urgent)
        extract_queue.dequeue_facts(connection, incomparable)

    def _stored(self, node: NodeState, text: str, document: SearchDocument | None) -> StoredDocument:
        """Returns the row for a node whose readable text this is."""
        return StoredDocument(
            id=node.id,
            node_version=node.version,
            version=self.version,
            source_hash=_source_hash(node) if node.content else None,
            document=document.dumps() if document else None,
            text=None if text == own_text(node) else orjson.dumps(text).decode(),
            text_hashes=document.text_hashes(text) if document else None,
            category=_category(node),
        )


def _category(node: NodeState) -> str | None:
    """Returns the category under which extraction finds a node that a new statement may change."""
    if node.status != "active" or not node.content:
        return None
    category: str | None = node.content.get("category")
    return category or ("" if is_linkable_memory(node) else None)


def _is_comparable(node: NodeState, stored: StoredDocument) -> bool:
    """Returns whether a writer's memory could repeat, supersede or change another."""
    return stored.topic is not None or is_linkable_memory(node)


def _source_hash(node: NodeState) -> bytes:
    """Returns a hash of everything in a node that its document depends on."""
    source = [node.content, node.layer, node.type, node.source, node.is_extracted, node.last_said]
    return blake2b(orjson.dumps(source), digest_size=16).digest()
