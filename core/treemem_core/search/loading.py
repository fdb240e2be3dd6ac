"""Reads from the store what an index in memory has yet to learn."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from uuid import UUID

from treemem_core.search.blocks import BLOCK_PASSAGES, BLOCK_VERSION, Block
from treemem_core.search.document import SearchDocument, build_document, build_plain_document
from treemem_core.search.index import IndexEntry
from treemem_core.search.readable import own_text, readable
from treemem_core.store import crashes, search, search_blocks
from treemem_core.store.database import Connection
from treemem_core.store.search_blocks import Revisions, StoredBlock
from treemem_core.tree.state import NodeState
from treemem_schemas.position import Position

_NODE_FIELDS = IndexEntry._fields[:-4]


def changed_blocks(
    connection: Connection, space: UUID, revisions: Revisions, with_past: bool
) -> Iterator[tuple[Block, StoredBlock | None]]:
    """Yields blocks that cover these revisions, in order. Where none is stored, it packs the documents.

    A stored block comes with its row. No block is stored for the past.
    """
    after = revisions.after
    stored_ranges = {} if with_past else search_blocks.ranges(connection, space, BLOCK_VERSION, after)
    for covered in [*stored_ranges, None]:
        gap_end = covered.after if covered else revisions.through
        while after < gap_end:
            part, _ = search_blocks.next_revisions(
                connection, space, Revisions(after, gap_end), BLOCK_PASSAGES
            )
            yield Block.of(list(changed_nodes(connection, space, part, with_past))), None
            after = part.through
        if covered:
            stored = search_blocks.load(connection, space, covered)
            yield Block.loads(stored.parts), stored
            after = covered.through


def changed_nodes(
    connection: Connection, space: UUID, revisions: Revisions, with_past: bool
) -> Iterator[IndexEntry]:
    """Yields the nodes whose documents have one of these revisions.

    With `with_past`, superseded and archived nodes have their documents too, and each node comes with
    its earlier versions.
    """
    # A merged memory is never a hit, but its wording leads to the memory that it was merged into.
    statuses = ["active", "quarantined", "merged"]
    history: dict[str, list[NodeState]] = {}
    failed: set[str] = set()
    if with_past:
        failed = {item.id for item in crashes.items(connection, search.SEARCH)}
        statuses += ["superseded", "archived"]
        past = search.changed_history(connection, space, revisions)
        history = {node_id: list(versions) for node_id, versions in groupby(past, lambda node: node.id)}
    for node_id, version, created, *fields, document, hashes in search.changed(
        connection, space, revisions, statuses
    ):
        parsed = SearchDocument.loads(document) if document else None
        node = IndexEntry._make([node_id, version, Position(created), *fields, parsed, hashes, ()])
        if parsed and node_id in history:
            node = node._replace(past=tuple(_past_versions(history[node_id], node.at, node_id in failed)))
        yield node


def _past_versions(versions: list[NodeState], until: datetime, plain: bool) -> Iterator[IndexEntry]:
    """Yields a node's earlier versions, newest first. Each was true until the next one was.

    Only a node's current version has a stored document, so these are built here: from their `plain` words
    if search has ever failed on the node.
    """
    for old in sorted(versions, key=lambda node: (node.at, node.version), reverse=True):
        if old.at >= until:
            continue
        text = own_text(old) if plain else readable(own_text(old), old.layer)
        if text:
            document = build_plain_document(old, text) if plain else build_document(old, text)
            old = replace(old, valid_until=min(until, old.valid_until or until))
            fields = [getattr(old, name) for name in _NODE_FIELDS]
            yield IndexEntry._make([*fields, old.is_extracted, document, document.text_hashes(text), ()])
            until = old.at
