"""The routes that export a space and import one."""

from collections.abc import Iterator
from datetime import UTC, datetime

from fastapi.responses import StreamingResponse

from treemem_core.projections.replay import require_unparked
from treemem_schemas.api import Export, ImportedPage, ImportPage
from treemem_schemas.errors import NotFound
from treemem_schemas.events import Exported
from treemem_schemas.writes import make_event
from treemem_services.api.context import Ctx, v1_router
from treemem_services.recovery import read_log
from treemem_services.transfer.history import as_history, stored_attachments
from treemem_services.transfer.importer import Importer
from treemem_services.transfer.outline import as_json, as_markdown

_MEDIA_TYPES = {"history": "application/x-ndjson", "json": "application/json", "markdown": "text/markdown"}
_CHUNK_BYTES = 256 * 1024
router = v1_router()


@router.post(
    "/export",
    responses={200: {"description": "The file", "content": {media: {} for media in _MEDIA_TYPES.values()}}},
)
def export(request: Export, ctx: Ctx) -> StreamingResponse:
    """Returns a space's history as JSON Lines, or its tree as JSON or Markdown. Its log notes the export."""
    ctx.access.require(request.space, "read")
    fields = request.model_dump(include={"space", "agent", "release"})
    fields["what"] = "history" if request.format == "history" else "tree"
    # Signing it here refuses a token of another agent before the log is read.
    audit_event = ctx.access.signed(make_event(Exported, ctx.tenant, fields))
    space_log = read_log(ctx.runtime, ctx.tenant, request.space)
    if not space_log.entries:
        raise NotFound(f"there is no space {request.space!r}")
    tree = space_log.outcomes() if request.format == "history" else space_log.tree()
    now = datetime.now(UTC)
    require_unparked(tree.space)
    tree.policy = ctx.runtime.policies.current(ctx.tenant, request.space)
    ctx.append(audit_event)
    if request.format == "history":
        attachments = stored_attachments(ctx.runtime, tree, space_log.entries)
        parts = as_history(tree, space_log.entries, now, attachments)
    elif request.format == "json":
        parts = as_json(tree, now)
    else:
        parts = as_markdown(tree, now)
    return StreamingResponse(_in_large_chunks(parts), media_type=_MEDIA_TYPES[request.format])


@router.post("/import_file")
async def import_file(page: ImportPage, ctx: Ctx) -> ImportedPage:
    """Appends the next lines of a history to a space that was empty. It is safe to send a page again."""
    importer = Importer(ctx.runtime, ctx.access, page, ctx.admit)
    async with ctx.services.import_slots:
        return await importer.run()


def _in_large_chunks(parts: Iterator[bytes]) -> Iterator[bytes]:
    """Joins small parts into large chunks, because Starlette switches to a thread for each one it sends."""
    chunk = bytearray()
    for part in parts:
        chunk += part
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
