"""Reads and writes the search projection's documents. What they hold is opaque here."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

import orjson

from treemem_core.store import search_blocks, trees
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.search_blocks import Revisions
from treemem_core.store.tables import DOCUMENTS, HISTORY, StoredDocument
from treemem_core.tree.state import NodeState
from treemem_events.placement import MAIN_DATABASE

SEARCH = "search"
"""The name of the search projection."""
_MAX_SCANNED_DOCUMENTS = 500_000


class Version(NamedTuple):
    """The state of a space's documents, by which an index in memory knows whether it is current.

    Within one `generation`, documents change only as `revision` grows. `embedders` are the models that
    have vectors, the latest first. `database` names where they were read, and where the search goes on.
    """

    generation: str
    revision: int
    embedders: list[str]
    database: str


def version(connection: Connection, space: UUID, database: str = MAIN_DATABASE) -> Version:
    """Returns the present version of a space's documents. `database` is the name of the connection's."""
    ((generation, revision, embedders),) = connection.execute(query("index_version"), {"space": space})
    return Version(generation, revision, embedders, database)


def save(
    connection: Connection,
    documents: Mapping[tuple[UUID, str], StoredDocument],
    revisions: Mapping[UUID, int],
) -> None:
    """Replaces these nodes' documents, and stamps each with its space's new revision."""
    trees.delete_by_id(connection, DOCUMENTS, list(documents))
    by_space: dict[UUID, list[StoredDocument]] = defaultdict(list)
    for (space, _), document in documents.items():
        by_space[space].append(document)
    DOCUMENTS.insert_by_space(connection, by_space, revision=("int8", revisions))
    passages = {
        space: sum(len(document.text_hashes or ()) or 1 for document in of_space)
        for space, of_space in by_space.items()
    }
    search_blocks.count_unpacked(connection, passages)


def changed(
    connection: Connection, space: UUID, revisions: Revisions, statuses: list[str]
) -> Iterator[tuple[Any, ...]]:
    """Yields a row for each node whose document has one of these revisions.

    The row includes the document only if the node has one of these statuses.
    """
    params = {"space": space, "statuses": statuses, **revisions._asdict()}
    return iter(connection.execute(query("changed_documents"), params, binary=True))


def changed_history(connection: Connection, space: UUID, revisions: Revisions) -> list[NodeState]:
    """Returns the superseded versions of the nodes whose documents have changed, grouped by node."""
    return HISTORY.select(
        connection, "changed_history", space=space, after=revisions.after, through=revisions.through
    )


def documents(connection: Connection, space: UUID, node_ids: Collection[str]) -> dict[tuple[str, int], str]:
    """Returns the documents of those nodes that have one, by id and version."""
    found = trees.by_id(connection, DOCUMENTS, {space: node_ids})
    return {(stored.id, stored.node_version): stored.document for _, stored in found if stored.document}


def ids_with_terms(connection: Connection, space: UUID, terms: Collection[str], limit: int) -> list[str]:
    """Returns the nodes, not yet forgotten, that have the most of these terms. It is a scan."""
    params = {"space": space, "terms": list(terms), "searched": _MAX_SCANNED_DOCUMENTS, "rows": limit}
    return [node_id for (node_id,) in connection.execute(query("ids_with_terms"), params)]


def stored_texts(
    connection: Connection, space: UUID, nodes: Collection[NodeState]
) -> dict[tuple[str, int], str | None]:
    """Returns the stored readable text by node id and version. None means that it is the node's own."""
    rows = connection.execute(query("stored_texts"), {"space": space, "ids": [node.id for node in nodes]})
    return {(node_id, node_version): text and orjson.loads(text) for node_id, node_version, text in rows}
