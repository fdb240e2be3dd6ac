"""Copies a partition to the archive, blanks what has been erased there, and trims Kafka."""

from collections import Counter
from typing import TYPE_CHECKING

from treemem_core import attachments
from treemem_core.projections.replay import SpaceLog
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, upkeep, vectors
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.upkeep import Scrub
from treemem_core.tree.erasure import scrubbed
from treemem_events.codec import DeadLetter, Record, decode
from treemem_events.codec.json import serialise
from treemem_schemas.errors import Halted
from treemem_workers.jobs.trim import trim

if TYPE_CHECKING:
    from treemem_events.archive.manifest import ArchiveManifest

SEGMENT_BYTES = 24 * 2**20
SMALL_SEGMENT_BYTES = 8 * 2**20
"""A last segment below this size is rewritten with the next records, so that small ones never pile up."""


def archive(runtime: Runtime, partition: int, thorough: bool, repair: bool, counts: Counter[str]) -> int:
    """Brings a partition's archive up to the fold's checkpoint, and returns the offset archived to.

    With `thorough`, it also verifies the segments that Kafka no longer has, and deletes the attachments that
    never got their event. With `repair`, it writes a damaged segment again from Kafka. It adds what it did
    to `counts`.
    """
    with runtime.database.read() as connection:
        checkpoint = checkpoints.of_partition(connection, partition)
        scrubs = upkeep.pending_scrubs(connection, partition)
    runtime.archive.save_control(checkpoint.epoch)
    manifest = runtime.archive.manifest(checkpoint.epoch, partition)
    first_offset = runtime.reader.start_offset(partition)
    if manifest.end < first_offset:
        raise Halted(
            f"partition {partition} starts at offset {first_offset}, but its archive ends at {manifest.end}"
        )
    if manifest.end > runtime.reader.end_offset(partition):
        raise Halted(f"partition {partition} ends before its archive does: Kafka has lost records")
    earlier = [runtime.archive.manifest(epoch, partition) for epoch in runtime.archive.epochs()[:-1]]
    for old in earlier if thorough else ():
        for segment in old.segments:
            old.verify(segment)
    _verify(runtime, checkpoint, manifest, 0 if thorough else first_offset, repair)
    counts["records"] += max(0, checkpoint.next_offset - manifest.end)
    _append(runtime, checkpoint, manifest)
    for scrub in scrubs:
        attachments.delete_unused(runtime, runtime.archive.blobs(scrub.tenant, scrub.space))
        _scrub(runtime, checkpoint, [*earlier, manifest], scrub)
    trim(
        runtime, checkpoint, manifest.end, [s for s in scrubs if s.position.epoch == checkpoint.epoch.number]
    )
    sweep_vectors(runtime, {scrub.tenant for scrub in scrubs})
    with runtime.database.write() as connection:
        for scrub in scrubs:
            upkeep.note_scrub(connection, scrub)
    counts["erasures"] += len(scrubs)
    if thorough and partition == 0:  # a space that has only uploads is on no partition's list
        attachments.delete_abandoned(runtime)
    return manifest.end


def _verify(
    runtime: Runtime, checkpoint: Checkpoint, manifest: "ArchiveManifest", since: int, repair: bool
) -> None:
    """Checks the segments that reach past the offset `since`, and repairs those that it may and can."""
    for segment in [segment for segment in manifest.segments if segment.end > since]:
        try:
            manifest.verify(segment)
        except Halted:
            if not repair or segment.start < runtime.reader.start_offset(checkpoint.partition):
                raise
            records = runtime.reader.scan(checkpoint.epoch, checkpoint.partition, segment.start, segment.end)
            manifest.commit(
                manifest.write([_for_archive(r, checkpoint) for r in records], segment.start, segment.end)
            )


def _append(runtime: Runtime, checkpoint: Checkpoint, manifest: "ArchiveManifest") -> None:
    """Archives the records up to the fold's checkpoint, so that every erasure among them is known."""
    while (end := manifest.end) < checkpoint.next_offset:
        ends_small = manifest.segments and manifest.segments[-1].size < SMALL_SEGMENT_BYTES
        last = manifest.segments[-1] if ends_small else None
        records, start, size = (manifest.read(last), last.start, last.size) if last else ([], end, 0)
        while end < checkpoint.next_offset and size < SEGMENT_BYTES:
            batch, end = runtime.reader.read(
                checkpoint.epoch, checkpoint.partition, end, checkpoint.next_offset
            )
            records += [_for_archive(record, checkpoint) for record in batch]
            size += sum(len(record.value or b"") for record in batch)
        manifest.commit(manifest.write(records, start, end))


def _for_archive(record: Record, checkpoint: Checkpoint) -> Record:
    """Returns a record as it is archived. A dead letter keeps only its cause, since no erasure could find its
    text.
    """
    decoded = decode(record, checkpoint.epoch.partitions)
    if not isinstance(decoded, DeadLetter):
        return record
    return record._replace(
        key=decoded.key.encode() if decoded.key else None, value=None, dead_letter_reason=decoded.reason
    )


def _scrub(
    runtime: Runtime, checkpoint: Checkpoint, manifests: list["ArchiveManifest"], scrub: Scrub
) -> None:
    """Rewrites the segments that hold a space's erased text. `manifests` are every epoch's, in order."""
    space_log = SpaceLog(runtime.reader, checkpoint.epoch, scrub.tenant, scrub.space)
    entries = space_log.read_to(manifests[-1].end).entries
    pairs = zip(entries, scrubbed(runtime.tree_projection.refold(space_log), entries), strict=True)
    blanked = {new.position: serialise(new.event) for old, new in pairs if new is not old}
    for number, manifest in enumerate(manifests, 1):
        offsets = [position.offset for position in blanked if position.epoch == number]
        for segment in list(manifest.segments):
            if any(segment.start <= offset < segment.end for offset in offsets):
                records = [r._replace(value=blanked.get(r.position, r.value)) for r in manifest.read(segment)]
                manifest.commit(manifest.write(records, segment.start, segment.end))
        manifest.commit()  # which deletes any file that a crash has left behind


def sweep_vectors(runtime: Runtime, tenants: set[str], recheck: bool = False) -> None:
    """Deletes these tenants' unused vectors. `recheck` makes up for a sweep that a crash cut short."""
    for tenant in tenants:
        with runtime.database.write() as connection:
            upkeep.sweep_vectors(connection, tenant)
    if tenants or recheck:
        with runtime.database.write() as connection:
            # A node that arrived during the sweep may have counted on a vector that it took.
            for model in vectors.embedders(connection)[:1]:
                vectors.queue_missing(connection, model)
