"""Appends a document's events, leaving out the passages that the space has already."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from treemem._files.documents.document import Document
from treemem._outbox import PendingWrite
from treemem._receipts import AsyncReceipt
from treemem._space import ReadOptions, Space
from treemem_schemas.api import LATEST, ImportReport, Node, Nodes, Page
from treemem_schemas.errors import TreememError, Unauthorized

_EVENTS_PER_BATCH = 500
# Reading only spares the log some writes, and a write must not need Postgres, so the read does not wait long.
_READ_OPTIONS: ReadOptions = {"after": LATEST, "timeout": 2.0, "touch": False}


async def send_document(
    space: Space, document: Document, progress: Callable[[int, int], object] | None = None
) -> tuple[PendingWrite, int]:
    """Stores a document. Returns the write that completes it, and the number of passages that were sent."""
    await space.flush()
    events, sent = document.passage_events(await _stored_passages(space, document)), 0
    while batch := list(islice(events, _EVENTS_PER_BATCH)):
        sent += len(await space.write_all(batch))
        if progress:
            progress(sent, len(document.ids))
    ((_, closing_write),) = await space.write_all([document.closing_event()])
    if progress and sent < len(document.ids):
        progress(len(document.ids), len(document.ids))
    return closing_write, sent


async def import_document(
    space: Space, document: Document, progress: Callable[[int, int], object] | None
) -> ImportReport:
    """Stores a document, waits for the outcome if the token may read it, and returns the report."""
    write, sent = await send_document(space, document, progress)
    with suppress(Unauthorized):
        await AsyncReceipt(space, document.ids[-1], write).wait()
    return document.report(sent, len(document.ids) - sent)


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
