"""Stores and reads attachments for the API, on threads that a slow store can hold up without harm."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from treemem_core.attachments import surviving_hashes
from treemem_core.models import ocr
from treemem_core.runtime import Runtime
from treemem_core.store import attachments as stored
from treemem_core.store import ocr_queue, projections
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import SEARCH
from treemem_events.blobs import SpaceBlobs
from treemem_events.routing import partition_of
from treemem_schemas.api import AddAttachment, AttachmentAdded, GetAttachment, Read
from treemem_schemas.attachments import check_size, decode, hash_of, hashes_in, not_stored_notice
from treemem_schemas.errors import Halted, InvalidInput, NotFound, Unavailable
from treemem_schemas.events import Event
from treemem_schemas.ids import stream_key
from treemem_schemas.messages import InlineData
from treemem_schemas.position import Position
from treemem_services.fold_progress import NotYet
from treemem_services.freshness import read_space
from treemem_services.quotas.enforcer import QuotaEnforcer
from treemem_services.recovery import read_log

T = TypeVar("T")

STORE_SECONDS = 10.0
"""How long a request waits for the store."""
_THREADS = ThreadPoolExecutor(8, "attachment")


async def add_attachment(
    runtime: Runtime, quotas: QuotaEnforcer, tenant: str, request: AddAttachment
) -> AttachmentAdded:
    """Checks an attachment, and stores it in a space.

    Raises:
        InvalidInput: It is too large, over the quota, not Base64 or of another hash, or there is no archive.
        Halted: The store has failed. A client does not retry this, so its write can go ahead.
    """
    blobs = _blobs(runtime, tenant, request.space)

    def check() -> Position:
        """Checks the request, and returns where the space's partition ends."""
        check_size(request.base64, runtime.settings.limits)
        size = len(decode(request.base64))
        if request.sha256 not in (None, actual := hash_of(request.base64)):
            raise InvalidInput(f"sha256: the Base64 text has the hash {actual}")
        quotas.admit_attachment(tenant, size)
        epoch = runtime.reader.require_epoch()
        partition = partition_of(stream_key(tenant, request.space).encode(), epoch.partitions)
        return Position.of(epoch.number, partition, runtime.reader.end_offset(partition))

    log_end = await asyncio.wrap_future(_THREADS.submit(check))
    try:
        hash, size = await _use_store(partial(blobs.add, request.base64, log_end))
    except Unavailable as error:
        raise Halted(str(error)) from None
    return AttachmentAdded(sha256=hash, size=size)


async def add_for_events(
    runtime: Runtime, quotas: QuotaEnforcer, events: Sequence[Event], inline: Mapping[str, InlineData]
) -> list[str]:
    """Stores the attachments that one space's events refer to, and returns a notice for each failure.

    It raises only if one of them is over the limit, and then it stores none.
    """
    texts = [inline[hash].base64 for hash in hashes_in(events) if hash in inline]
    for text in texts:
        check_size(text, runtime.settings.limits)
    notices = []
    for text in texts:
        try:
            await add_attachment(
                runtime, quotas, events[0].tenant, AddAttachment(space=events[0].space, base64=text)
            )
        except InvalidInput as error:
            notices.append(not_stored_notice(error))
        except Unavailable as error:
            notices.append(not_stored_notice(error))
            break
    return list(dict.fromkeys(notices))


async def read_attachment(runtime: Runtime, tenant: str, request: GetAttachment) -> bytes:
    """Returns the bytes of an attachment that a node of the space refers to, or raises `NotFound`.

    The bytes of an erased node stay in the store until upkeep, so having them is not enough.
    """
    hash = request.sha256

    def is_in_log() -> bool:
        """Finds the references that the tables lack: those of purged nodes and of past versions."""
        space_log = read_log(runtime, tenant, request.space)
        return hash in surviving_hashes(space_log.outcomes(), space_log.entries)

    in_use = await read_space(runtime, tenant, request, lambda s: stored.is_in_use(s.connection, s.id, hash))
    data = None
    if runtime.settings.archive:
        data = await _use_store(partial(_blobs(runtime, tenant, request.space).read, hash))
    if data and (in_use or await asyncio.to_thread(is_in_log)):
        return data
    if in_use:
        raise NotFound(
            f"the bytes of the attachment {hash} were never stored; its node has only the reference"
        )
    raise NotFound(f"this space has no attachment {hash}: it was never stored, or its node has been erased")


async def wait_for_ocr(runtime: Runtime, tenant: str, request: Read, deadline: float) -> None:
    """Waits until the texts of a space's images are in the log. Without the `ocr` extra, returns at once."""

    def require_read(space: SpaceReader) -> None:
        position = space.tree.space.position or ""
        if projections.oldest_entry(space.connection, SEARCH, space.id, min(position, up_to)):
            raise NotYet("timed out waiting for the search projection; is a search worker running?")
        if left := ocr_queue.count_left(space.connection, space.id):
            raise NotYet(f"timed out with the images of {left} turns yet to read; is an ocr worker running?")

    if ocr.is_installed():
        up_to = await read_space(
            runtime, tenant, request, lambda s: s.tree.space.position or "", to_the_end=True
        )
        seconds_left = max(0.0, deadline - time.monotonic())
        await read_space(runtime, tenant, request.model_copy(update={"timeout": seconds_left}), require_read)


def _blobs(runtime: Runtime, tenant: str, space: str) -> SpaceBlobs:
    if not runtime.settings.archive:
        raise InvalidInput("the API has no store for attachments, because its TREEMEM_ARCHIVE is not set")
    return runtime.archive.blobs(tenant, space)


async def _use_store(work: Callable[[], T]) -> T:
    """Runs a function that waits for the store, and raises `Unavailable` if that takes too long."""
    try:
        return await asyncio.wait_for(asyncio.wrap_future(_THREADS.submit(work)), STORE_SECONDS)
    except TimeoutError:
        raise Unavailable(f"the archive's store did not answer in {STORE_SECONDS:.0f} seconds") from None
