"""The archive job: copies a partition to the archive, blanks what has been erased, and trims Kafka."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from treemem_core.projections.replay import SpaceLog
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, upkeep, vectors
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.upkeep import Scrub
from treemem_core.tree.erasure import scrubbed
from treemem_events.codec import DeadLetter, Record, decode
from treemem_events.codec.json import serialise
from treemem_schemas.errors import Halted

if TYPE_CHECKING:
    from treemem_events.archive.manifest import ArchiveManifest

# A segment that is smaller than the first takes in the next records, so that small ones never pile up.
SMALL_BYTES, SEGMENT_BYTES = 8 * 2**20, 24 * 2**20


def archive(runtime: Runtime, partition: int, thorough: bool, repair: bool, done: Counter[str]) -> int:
    """Returns the offset up to which all is safe. If `thorough`, it verifies what Kafka no longer has too."""
    with runtime.database.read() as connection:
        checkpoint = checkpoints.of_partition(connection, partition)
        scrubs = upkeep.pending_scrubs(connection, partition)
    runtime.archive.save_control(checkpoint.epoch)
    ledger, first = (
        runtime.archive.manifest(checkpoint.epoch, partition),
        runtime.reader.start_offset(partition),
    )
    if ledger.end < first:
        raise Halted(f"partition {partition} starts at offset {first}, but its archive ends at {ledger.end}")
    if ledger.end > runtime.reader.end_offset(partition):
        raise Halted(f"partition {partition} ends before its archive does: Kafka has lost records")
    earlier = [runtime.archive.manifest(epoch, partition) for epoch in runtime.archive.epochs()[:-1]]
    for old in earlier if thorough else ():
        for segment in old.segments:
            old.verify(segment)
    _verify(runtime, checkpoint, ledger, 0 if thorough else first, repair)
    done["records"] += max(0, checkpoint.next_offset - ledger.end)
    _append(runtime, checkpoint, ledger)
    for scrub in scrubs:
        _scrub(runtime, checkpoint, [*earlier, ledger], scrub)
    _trim(runtime, checkpoint, ledger, [s for s in scrubs if s.position.epoch == checkpoint.epoch.number])
    sweep_vectors(runtime, {scrub.tenant for scrub in scrubs})
    with runtime.database.write() as connection:
        for scrub in scrubs:
            upkeep.note_scrub(connection, scrub)
    done["erasures"] += len(scrubs)
    return ledger.end


def _verify(
    runtime: Runtime, checkpoint: Checkpoint, ledger: "ArchiveManifest", since: int, repair: bool
) -> None:
    for segment in [segment for segment in ledger.segments if segment.end > since]:
        try:
            ledger.verify(segment)
        except Halted:
            if not repair or segment.start < runtime.reader.start_offset(checkpoint.partition):
                raise
            records = runtime.reader.scan(checkpoint.epoch, checkpoint.partition, segment.start, segment.end)
            ledger.commit(ledger.write([_kept(r, checkpoint) for r in records], segment.start, segment.end))


def _append(runtime: Runtime, checkpoint: Checkpoint, ledger: "ArchiveManifest") -> None:
    """Up to the fold's checkpoint, so that every erasure in what is archived is known."""
    while (end := ledger.end) < checkpoint.next_offset:
        last = ledger.segments[-1] if ledger.segments and ledger.segments[-1].size < SMALL_BYTES else None
        records, start, size = (ledger.read(last), last.start, last.size) if last else ([], end, 0)
        while end < checkpoint.next_offset and size < SEGMENT_BYTES:
            batch, end = runtime.reader.read(
                checkpoint.epoch, checkpoint.partition, end, checkpoint.next_offset
            )
            records += [_kept(record, checkpoint) for record in batch]
            size += sum(len(record.value or b"") for record in batch)
        ledger.commit(ledger.write(records, start, end))


def _kept(record: Record, checkpoint: Checkpoint) -> Record:
    """No erasure could find the text in a dead letter, so only its cause is kept."""
    item = decode(record, checkpoint.epoch.partitions)
    if not isinstance(item, DeadLetter):
        return record
    return record._replace(
        key=item.key.encode() if item.key else None, value=None, dead_letter_reason=item.reason
    )


def _scrub(runtime: Runtime, checkpoint: Checkpoint, ledgers: list["ArchiveManifest"], scrub: Scrub) -> None:
    """`ledgers` are those of every epoch, from the first."""
    log = SpaceLog(runtime.reader, checkpoint.epoch, scrub.tenant, scrub.space).read_to(ledgers[-1].end)
    pairs = zip(log.entries, scrubbed(log.tree(), log.entries), strict=True)
    blanked = {new.position: serialise(new.event) for old, new in pairs if new is not old}
    for number, ledger in enumerate(ledgers, 1):
        offsets = [position.offset for position in blanked if position.epoch == number]
        for segment in list(ledger.segments):
            if any(segment.start <= offset < segment.end for offset in offsets):
                records = [r._replace(value=blanked.get(r.position, r.value)) for r in ledger.read(segment)]
                ledger.commit(ledger.write(records, segment.start, segment.end))
        ledger.commit()  # which deletes any file that a crash has left behind


def _trim(runtime: Runtime, checkpoint: Checkpoint, ledger: "ArchiveManifest", scrubs: list[Scrub]) -> None:
    reader = runtime.reader
    cutoff = datetime.now(UTC) - timedelta(days=runtime.settings.trim_after_days)
    old = min(reader.first_offset_since(checkpoint.partition, cutoff), ledger.end, checkpoint.next_offset)
    offset = max([old, *(scrub.position.offset + 1 for scrub in scrubs)])
    if scrubs or offset > reader.start_offset(checkpoint.partition):  # a trim that failed may have left bytes
        runtime.topics.trim(checkpoint.partition, offset)


def sweep_vectors(runtime: Runtime, tenants: set[str], recheck: bool = False) -> None:
    """`recheck` makes up for a sweep that a crash cut short."""
    for tenant in tenants:
        with runtime.database.write() as connection:
            upkeep.sweep_vectors(connection, tenant)
    if tenants or recheck:
        with runtime.database.write() as connection:
            # A node that arrived during the sweep may have counted on a vector that it took.
            for model in vectors.embedders(connection)[:1]:
                vectors.queue_missing(connection, model)
