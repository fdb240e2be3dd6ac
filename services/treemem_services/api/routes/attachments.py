"""The routes that store an attachment's bytes, and read them."""

import re

from fastapi import Response

from treemem_schemas.api import AddAttachment, AttachmentAdded, GetAttachment
from treemem_services import attachments
from treemem_services.api.context import Ctx, v1_router

# A reply's media type follows from the first bytes, and never from what a writer claimed. These formats can
# hold no script. Anything else, such as SVG, is served as plain bytes.
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_PLAIN_BYTES = "application/octet-stream"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Content-Disposition": "attachment",
    "Cache-Control": "no-store",
}
_REPLY = {"description": "The bytes", "content": {media: {} for media in (*_SIGNATURES, _PLAIN_BYTES)}}
router = v1_router()


@router.post("/add_attachment")
async def add_attachment(request: AddAttachment, ctx: Ctx) -> AttachmentAdded:
    """Stores an attachment's bytes. They are deleted unless a node of the space refers to them in a day."""
    ctx.access.require(request.space, "append")
    return await attachments.add_attachment(ctx.runtime, ctx.services.quotas, ctx.tenant, request)


@router.post("/attachment", response_class=Response, responses={200: _REPLY})
async def attachment(request: GetAttachment, ctx: Ctx) -> Response:
    """Returns the bytes of an image, or of other inline data, that one of the space's messages carried."""
    data = await attachments.read_attachment(ctx.runtime, ctx.tenant, ctx.authorize(request))
    media_type = next((name for name, start in _SIGNATURES.items() if start.match(data)), _PLAIN_BYTES)
    return Response(data, headers=_HEADERS, media_type=media_type)
