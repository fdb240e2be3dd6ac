"""Appends a document's events, leaving out the passages that the space has already."""

from itertools import islice

from treemem._files.documents.document import Document
from treemem._outbox import PendingWrite
from treemem._space import ReadOptions, Space
from treemem_schemas.api import LATEST, Node, Nodes, Page
from treemem_schemas.errors import TreememError

_EVENTS_PER_BATCH = 500
# Reading only spares the log some writes, and a write must not need Postgres, so the read does not wait long.
_READ_OPTIONS: ReadOptions = {"after": LATEST, "timeout": 2.0, "touch": False}


async def send_document(space: Space, document: Document) -> PendingWrite:
    """Stores a document, and returns the write that completes it. Its `masked` covers the whole document."""
    await space.flush()
    events = document.passage_events(await _stored_passages(space, document))
    masked = set(document.masked)
    while batch := list(islice(events, _EVENTS_PER_BATCH)):
        masked.update(kind for _, write in await space.write_all(batch) for kind in write.masked)
    ((_, closing_write),) = await space.write_all([document.closing_event()])
    closing_write.masked += tuple(masked)
    return closing_write


async def _stored_passages(space: Space, document: Document) -> list[Node]:
    """Returns the document's current passages, or none if this client cannot read the space just now."""
    try:
        return [
            node
            for status in ("active", "quarantined")
            for node in await space.read_all(
                "nodes", Nodes, Page[Node], _READ_OPTIONS, path=document.branch, status=status
            )
        ]
    except TreememError:
        return []
