"""Copies a partition to the archive, blanks what has been erased there, and trims Kafka."""

from collections import Counter

from treemem_core import attachments
from treemem_core.projections.replay import SpaceLog
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, upkeep, vectors
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.upkeep import Scrub
from treemem_core.tree import erasure
from treemem_events.codec.json import serialise
from treemem_events.routing import partition_of
from treemem_schemas.errors import Halted
from treemem_schemas.ids import stream_key
from treemem_workers.jobs.segments import append, copy_ended_epochs, locked_manifest, sealed, verify
from treemem_workers.jobs.trim import trim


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
    archived_to = _copy(runtime, checkpoint, thorough, repair, counts)
    for scrub in scrubs:
        attachments.delete_unused(runtime, runtime.archive.blobs(scrub.tenant, scrub.space))
        _scrub(runtime, checkpoint, archived_to, scrub)
    trim(runtime, checkpoint, archived_to, has_erased_text=bool(scrubs))
    _trim_former_partitions(runtime, checkpoint, scrubs, counts)
    sweep_vectors(runtime, {scrub.tenant for scrub in scrubs})
    with runtime.database.write() as connection:
        for scrub in scrubs:
            upkeep.note_scrub(connection, scrub)
    counts["erasures"] += len(scrubs)
    if thorough and partition == 0:  # a space that has only uploads is on no partition's list
        attachments.delete_abandoned(runtime)
    return archived_to


def _copy(
    runtime: Runtime, checkpoint: Checkpoint, thorough: bool, repair: bool, counts: Counter[str]
) -> int:
    """Checks a partition's archive, adds the records up to the checkpoint, and returns where it then ends."""
    epoch, partition = checkpoint.epoch, checkpoint.partition
    counts["records"] += copy_ended_epochs(runtime, epoch, partition, thorough, repair)
    with locked_manifest(runtime, epoch, partition) as manifest:
        if manifest.end > runtime.reader.end_offset(partition):
            raise Halted(f"partition {partition} ends before its archive does: Kafka has lost records")
        verify(runtime, manifest, thorough, repair)
        counts["records"] += append(runtime, manifest, checkpoint.next_offset)
        return manifest.end


def _scrub(runtime: Runtime, checkpoint: Checkpoint, archived_to: int, scrub: Scrub) -> None:
    """Rewrites the segments, of every epoch, that hold a space's erased text."""
    space_log = SpaceLog(runtime.reader, checkpoint.epoch, scrub.tenant, scrub.space)
    tree = runtime.tree_projection.refold(space_log.read_to(archived_to), outcomes_only=True)
    lines = erasure.with_journal_lines(tree, space_log.entries)
    changed = (new for old, line in lines if (new := erasure.scrub(tree, old, line)) is not old)
    pending, key = next(changed, None), stream_key(scrub.tenant, scrub.space).encode()
    for epoch in [*runtime.reader.earlier_epochs(checkpoint.epoch), checkpoint.epoch]:
        with locked_manifest(runtime, epoch, partition_of(key, epoch.partitions)) as manifest:
            for segment in list(manifest.segments):
                blanked, end = {}, (epoch.number, segment.end)
                while pending and (pending.position.epoch, pending.position.offset) < end:
                    blanked[pending.position] = serialise(pending.event)
                    pending = next(changed, None)
                if blanked:
                    records = [
                        r._replace(value=blanked.get(r.position, r.value)) for r in manifest.read(segment)
                    ]
                    manifest.commit(manifest.write(sealed(runtime, records), segment.start, segment.end))
            manifest.commit()  # which deletes any file that a crash has left behind


def _trim_former_partitions(
    runtime: Runtime, checkpoint: Checkpoint, scrubs: list[Scrub], counts: Counter[str]
) -> None:
    """Archives and trims the partitions that erased spaces were on before a repartition."""
    history = runtime.reader.history(checkpoint.epoch)
    keys = [stream_key(scrub.tenant, scrub.space).encode() for scrub in scrubs]
    for partition in {one for key in keys for one in history.former_partitions(checkpoint.epoch, key)}:
        former = runtime.home_of(partition).tree_projection.checkpoint(partition)
        former.require_epoch(checkpoint.epoch)
        trim(runtime, former, _copy(runtime, former, False, False, counts), has_erased_text=True)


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
