"""The routes of import and export."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from treemem_core.projections.replay import require_unparked
from treemem_core.runtime import Runtime
from treemem_events.codec import encode
from treemem_schemas.api.transfer import Export, ImportedPage, ImportPage
from treemem_schemas.errors import NotFound
from treemem_schemas.events import Exported
from treemem_schemas.writes import make_event
from treemem_services.api.auth import Caller
from treemem_services.recovery import read_log
from treemem_services.transfer.history import as_history
from treemem_services.transfer.importer import Importer
from treemem_services.transfer.outline import as_json, as_markdown

_MEDIA = {"history": "application/x-ndjson", "json": "application/json", "markdown": "text/markdown"}
_CHUNK_BYTES = 256 * 1024
# Each keeps a connection to Postgres while it waits for the fold.
_PAGES_AT_ONCE = 2


def add_transfer(router: APIRouter, runtime: Runtime) -> None:
    turn = asyncio.Semaphore(_PAGES_AT_ONCE)
    file: dict[str, Any] = {"description": "The file", "content": {media: {} for media in _MEDIA.values()}}

    @router.post("/export", responses={200: file})
    def export(request: Export, access: Caller) -> StreamingResponse:
        """A space's history as JSON Lines, or its tree as JSON or Markdown. Its log notes the export."""
        access.require(request.space, "read")
        what = "history" if request.format == "history" else "tree"
        given = request.model_dump(include={"space", "agent", "release"}) | {"what": what}
        note = encode(access.signed(make_event(Exported, access.tenant, given)), runtime.settings.limits)
        log = read_log(runtime, access.tenant, request.space)
        if not log.entries:
            raise NotFound(f"there is no space {request.space!r}")
        tree, now = log.tree(), datetime.now(UTC)
        require_unparked(tree.space)
        tree.policy = runtime.policies.lately(access.tenant, request.space)
        runtime.writer.append([note])
        if request.format == "history":
            parts = as_history(tree, log.entries, now)
        else:
            parts = (as_json if request.format == "json" else as_markdown)(tree, now)
        return StreamingResponse(_chunks(parts), media_type=_MEDIA[request.format])

    @router.post("/import_file")
    async def import_file(page: ImportPage, access: Caller) -> ImportedPage:
        """Appends the next lines of a history to a space that was empty. A page can be sent again."""
        importer = Importer(runtime, access, page)
        async with turn:
            return await importer.run()


def _chunks(parts: Iterator[bytes]) -> Iterator[bytes]:
    """Each chunk costs a hop to a thread."""
    chunk = bytearray()
    for part in parts:
        chunk += part
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
