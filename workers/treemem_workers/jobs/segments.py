"""Writes and checks the archive's segments of one partition."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from treemem_core.projections.strays import as_stray
from treemem_core.runtime import Runtime
from treemem_events.codec import DeadLetter, Message, Record
from treemem_events.encryption.sealing import seal_all
from treemem_events.epochs import Epoch
from treemem_schemas.errors import Halted, Unavailable

if TYPE_CHECKING:
    from treemem_events.archive.manifest import ArchiveManifest

SEGMENT_BYTES = 8 * 2**20
"""Writing a segment takes several times its size in memory."""
SMALL_SEGMENT_BYTES = 4 * 2**20
"""A last segment below this size is rewritten with the next records, so that small ones never pile up."""
_LOCK_SECONDS = 60


@contextmanager
def locked_manifest(runtime: Runtime, epoch: Epoch, partition: int) -> Iterator["ArchiveManifest"]:
    """Waits until no one else is changing a manifest, and yields it.

    After a repartition, the upkeep of several partitions needs the same manifest of an earlier epoch.
    """
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with runtime.home_of(partition).database.lock(f"archive:{epoch.number}:{partition}") as acquired:
            if acquired:
                yield runtime.archive.manifest(epoch, partition)
                return
        time.sleep(0.1)
    raise Unavailable(f"another worker is still archiving partition {partition}")


def copy_ended_epochs(runtime: Runtime, epoch: Epoch, partition: int, thorough: bool, repair: bool) -> int:
    """Archives the rest of earlier epochs, as far as they concern a partition, and returns how much that was.

    That is the partition's own records, which are about to be trimmed, and those of the spaces it has now.
    """
    history, count = runtime.reader.history(epoch), 0
    for ended in runtime.reader.earlier_epochs(epoch):
        for source in ended.partitions_sharing_spaces(epoch, partition):
            end = history.end(ended, source)  # None for an epoch of an earlier topic
            if end is not None or thorough:
                with locked_manifest(runtime, ended, source) as manifest:
                    verify(runtime, manifest, thorough, repair and end is not None)
                    count += append(runtime, manifest, end) if end is not None else 0
    return count


def verify(runtime: Runtime, manifest: "ArchiveManifest", thorough: bool, repair: bool) -> None:
    """Checks the segments that Kafka still has a part of, or all, and repairs those that it may and can."""
    reader, epoch, partition = runtime.reader, manifest.epoch, manifest.partition
    first_offset, epoch_start = reader.start_offset(partition), reader.history(epoch).start(epoch, partition)
    for segment in [segment for segment in manifest.segments if thorough or segment.end > first_offset]:
        try:
            manifest.verify(segment)
        except Halted:
            if not repair or max(segment.start, epoch_start) < first_offset:
                raise
            records = _for_archive(runtime, epoch, reader.scan(epoch, partition, segment.start, segment.end))
            manifest.commit(manifest.write(records, segment.start, segment.end))


def append(runtime: Runtime, manifest: "ArchiveManifest", up_to: int) -> int:
    """Archives the records before an offset, and returns how many offsets that added.

    The fold must have passed that offset, so that every erasure and every stray among them is dealt with.
    """
    reader, epoch, partition = runtime.reader, manifest.epoch, manifest.partition
    first_wanted = max(manifest.end, reader.history(epoch).start(epoch, partition))
    if first_wanted < min(up_to, first_offset := reader.start_offset(partition)):
        raise Halted(
            f"partition {partition} starts at offset {first_offset}, but its archive ends at {manifest.end}"
        )
    while (end := manifest.end) < up_to:
        ends_small = manifest.segments and manifest.segments[-1].size < SMALL_SEGMENT_BYTES
        last = manifest.segments[-1] if ends_small else None
        records, start, size = (manifest.read(last), last.start, last.size) if last else ([], end, 0)
        while end < up_to and size < SEGMENT_BYTES:
            batch, end = reader.read(epoch, partition, end, up_to)
            records += _for_archive(runtime, epoch, batch)
            size += sum(len(record.value or b"") for record in batch)
        manifest.commit(manifest.write(records, start, end))
    return max(0, up_to - first_wanted)


def sealed(runtime: Runtime, records: list[Record]) -> list[Record]:
    """Returns the records with every plain event sealed, if the log is encrypted."""
    events = [record for record in records if record.key and record.value]
    messages = [Message(record.key or b"", record.value or b"") for record in events]
    messages = seal_all(messages, runtime.reader.keyring, runtime.reader.control.state())
    values = {record.position: message.value for record, message in zip(events, messages, strict=True)}
    return [record._replace(value=values.get(record.position, record.value)) for record in records]


def _for_archive(runtime: Runtime, epoch: Epoch, records: Iterable[Record]) -> list[Record]:
    """Returns records as they are archived.

    A dead letter keeps only its cause, since no erasure could find its text. A stray is left out, because
    its copy is archived, and so is a record whose key has been destroyed.
    """
    kept = []
    for record in records:
        decoded = runtime.reader.decode(record, epoch.partitions)
        if isinstance(decoded, DeadLetter):
            if not as_stray(runtime.reader, epoch, record):
                key = decoded.key.encode() if decoded.key else None
                kept.append(record._replace(key=key, value=None, dead_letter_reason=decoded.reason))
        elif decoded:
            kept.append(record)
    return sealed(runtime, kept)


def seal_old_segments(runtime: Runtime) -> int:
    """Rewrites every segment that holds a plain event, and returns how many those were."""
    count = 0
    for epoch in runtime.archive.epochs():
        for partition in range(epoch.partitions):
            for start in [segment.start for segment in runtime.archive.manifest(epoch, partition).segments]:
                with locked_manifest(runtime, epoch, partition) as manifest:
                    segment = manifest.segment_at(start)
                    assert segment, "an archive never gets shorter"
                    stored = manifest.read(segment)
                    if (records := sealed(runtime, stored)) != stored:
                        manifest.commit(manifest.write(records, segment.start, segment.end))
                        count += 1
    return count
