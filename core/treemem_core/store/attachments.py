"""Finds the attachments that nodes refer to in their current content."""

from uuid import UUID

import orjson

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_schemas.attachments import references_in

# A node's text may quote a hash that its metadata does not refer to, so one match is not enough.
_MAX_CANDIDATES = 5


def is_in_use(connection: Connection, space: UUID, hash: str) -> bool:
    """Returns whether a node is found to refer to an attachment. If not, only the log can tell."""
    return hash in _hashes(connection, space, hash, _MAX_CANDIDATES)


def hashes_of_space(connection: Connection, space: UUID) -> set[str]:
    """Returns the hashes of the attachments that a space's nodes refer to, apart from purged nodes."""
    return _hashes(connection, space, "", None)


def _hashes(connection: Connection, space: UUID, containing: str, limit: int | None) -> set[str]:
    params = {"space": space, "hash": containing, "rows": limit}
    rows = connection.cursor().stream(query("contents_with_attachments"), params)
    return {hash for (content,) in rows for hash in references_in(orjson.loads(content).get("metadata"))}
