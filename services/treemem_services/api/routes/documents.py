"""The routes that add a document and erase one. `/v1/forget_document` is declared with its event."""

import asyncio
import base64
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice

from treemem._files.documents.document import Document
from treemem._files.documents.source import DocumentOptions
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.documents import is_passage
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView
from treemem_schemas.api import LATEST, AddDocument, DocumentWritten, EraseDocument, Node, Nodes, Read
from treemem_schemas.errors import InvalidInput, NotFound, TreememError
from treemem_schemas.events import Erased, Event, document_branch
from treemem_schemas.fields import validated
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event
from treemem_services.api.context import Ctx, v1_router
from treemem_services.document_reader import read_document

_EVENTS_PER_APPEND = 500
# Reading only spares the log some writes, so a document does not wait long for it.
_READ_SECONDS = 2.0
# Documents wait here for their turn, so that they take neither every core nor the threads that serve reads.
_READERS = ThreadPoolExecutor(2, "document")
log = logging.getLogger(__name__)
router = v1_router()


@router.post("/add_document")
async def add_document(request: AddDocument, ctx: Ctx) -> DocumentWritten:
    """Stores a document as passages, in place of any of the same name, and lists them in reading order."""
    ctx.access.require(request.space, "write")
    params = request.model_dump(include={"space", "release"}) | {"agent": ctx.access.acting_as(request.agent)}
    encoding = request.encoding if request.text is None else "utf-8"
    options = DocumentOptions(name=request.name, task=request.task, format=request.format, encoding=encoding)

    def read() -> Document:
        return read_document(_file_of(request), options, ctx.tenant, params, ctx.runtime.settings.limits)

    def current_passages(space: SpaceReader, view: TreeView) -> list[Node]:
        return [view.node(node) for node in _passages(space, document.branch) if node.status != "discarded"]

    document, stored = await asyncio.wrap_future(_READERS.submit(read)), []
    with suppress(TreememError):
        latest = Read(space=request.space, after=[LATEST], timeout=_READ_SECONDS)
        stored = await ctx.read(latest, current_passages, "write")
    events = chain(document.passage_events(stored), [document.closing_event()])
    position = await asyncio.to_thread(_append, ctx, events)
    return DocumentWritten(
        ids=document.ids, position=position, notices=document.notices, masked=document.masked
    )


@router.post("/erase_document")
async def erase_document(request: EraseDocument, ctx: Ctx) -> DocumentWritten:
    """Erases for good the passages of every version of a document, and lists them."""
    ctx.access.require(request.space, "erase")
    branch = document_branch(request.name, request.task)
    # Those that are erased already are named again, so that a retry succeeds as the first try did.
    ids = await ctx.read(
        request, lambda space, _: [node.id for node in _passages(space, branch)], "erase", to_the_end=True
    )
    if not ids:
        raise NotFound(f"there is no document {request.name!r} in this {'task' if request.task else 'space'}")
    shared = request.model_dump(include={"space", "agent", "release"})
    events = (make_event(Erased, ctx.tenant, shared | {"id": id}) for id in ids)
    position = await asyncio.to_thread(_append, ctx, events)
    caller = {"tenant": ctx.tenant, "space": request.space, "token_id": ctx.access.jti}
    log.info("erasure appended", extra=caller | {"passages": len(ids), "position": position})
    return DocumentWritten(ids=ids, position=position)


def _file_of(request: AddDocument) -> bytes:
    if request.text is not None:
        return request.text.encode()
    try:
        return base64.b64decode("".join((request.base64 or "").split()), validate=True)
    except ValueError:
        raise InvalidInput("base64: it is not valid Base64") from None


def _passages(space: SpaceReader, branch: str) -> Iterator[NodeState]:
    """Yields the passages of a document, whatever their status."""
    request = validated(Nodes, {"space": space.tree.space.name, "status": None, "path": branch})
    while True:
        page, cursor = space.node_page(request)
        yield from filter(is_passage, page)
        if not cursor:
            return
        request = request.model_copy(update={"cursor": cursor})


def _append(ctx: Ctx, events: Iterator[Event]) -> Position:
    """Appends at least one event, in batches, and returns the position of the last."""
    while batch := list(islice(events, _EVENTS_PER_APPEND)):
        position = ctx.append_all(batch)[-1]
    return position
