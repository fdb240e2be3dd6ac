"""Defines the call that reads the images that messages carried, and uploads them for the calls that write."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import orjson

from treemem._client_call import client_call
from treemem._outbox import PendingWrite
from treemem._space import ReadOptions, Space
from treemem._transport import RawReply
from treemem_schemas.api import AttachmentAdded, GetAttachment
from treemem_schemas.attachments import check_size, hashes_in, not_stored_notice
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_schemas.events import Event
from treemem_schemas.limits import Limits
from treemem_schemas.messages import InlineData

# A write that goes straight to Kafka does not need the API, so it does not wait long for one that is down.
_DIRECT_RETRY_SECONDS = 1.0
# This is more than the API waits for its store, so that the API's own explanation arrives.
_REPLY_SECONDS = 12.0


class Attachments:
    """The client's calls that read the images that messages carried."""

    _space: Space

    @client_call
    async def attachment(self, sha256: str, **options: Unpack[ReadOptions]) -> bytes:
        """Returns the bytes of an image, or of other inline data, that a message of this space carried.

        Args:
            sha256: The hash in a reference such as `image/png;sha256:…`, or the whole reference. A node
                lists its references in `metadata["attachments"]`.
            **options: The options of every read.

        Raises:
            NotFound: The bytes were never stored, or every node that referred to them has been erased.
        """
        hash = sha256.rpartition("sha256:")[2] if isinstance(sha256, str) else sha256
        return (await self._space.read("attachment", GetAttachment, RawReply, options, sha256=hash)).root


async def upload(space: Space, sha256: str, base64: str, retry_seconds: float) -> None:
    """Sends an attachment to the API, and retries for this long while the API is unavailable."""
    body, transport = orjson.dumps({"space": space.name, "sha256": sha256, "base64": base64}), space.transport

    async def attempt(seconds_left: float) -> AttachmentAdded:
        timeout = max(seconds_left, min(_REPLY_SECONDS, transport.settings.timeout))
        return await transport.post("add_attachment", body, AttachmentAdded, timeout)

    await transport.retry(attempt, retry_seconds)


async def write_with_attachments(
    space: Space, events: list[Event], inline: Mapping[str, InlineData]
) -> list[tuple[str, PendingWrite]]:
    """Uploads the attachments that events refer to, and then writes the events as `Space.write_all` does."""
    await _upload_for_events(space, events, inline)
    return await space.write_all(events)


async def _upload_for_events(space: Space, events: Sequence[Event], inline: Mapping[str, InlineData]) -> None:
    """Uploads the attachments that events refer to.

    It raises only if one of them is over the limit. Any other failure is logged as a notice.
    """
    transport, settings = space.transport, space.transport.settings
    texts = {hash: inline[hash].base64 for hash in hashes_in(events) if hash in inline}
    for text in texts.values():
        check_size(text, settings.limits)
    retry_seconds = min(_DIRECT_RETRY_SECONDS, settings.timeout) if settings.kafka else settings.timeout
    if texts and not transport.has_api:
        transport.log_notices([not_stored_notice("this client has no API; give url=, or set TREEMEM_URL")])
        return
    for hash, text in texts.items():
        try:
            await upload(space, hash, text, retry_seconds)
        except InvalidInput as error:
            if Limits.variable("attachment_bytes") in str(error):  # the API's limit is below the client's
                raise
            transport.log_notices([not_stored_notice(error)])
        except TreememError as error:  # the others would fail in the same way
            transport.log_notices([not_stored_notice(error)])
            return
