"""Forwards *strays*: events on their space's former partition, from a writer that missed a repartition."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from treemem_core import metrics
from treemem_core.projections.replay import SpaceLog
from treemem_events.codec import DeadLetter, Message, Record
from treemem_events.epochs import Epoch
from treemem_events.reader import LogReader
from treemem_events.routing import partition_of
from treemem_events.writer import LogWriter
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Entry, ErasedAll


class Stray(NamedTuple):
    """A stray's event, and its bytes as they were written, which may be sealed."""

    entry: Entry
    message: Message


def as_stray(reader: LogReader, epoch: Epoch, record: Record) -> Stray | None:
    """Returns a record as a stray, or None unless it is a valid event on its space's former partition."""
    key = record.key or b""
    count = reader.history(epoch).stray_count(epoch, record.position.partition_number, key)
    entry = None if count is None else reader.decode(record, count)
    return Stray(entry, Message(key, record.value or b"")) if isinstance(entry, Entry) else None


def forward_strays(reader: LogReader, writer: LogWriter, strays: Iterable[Stray]) -> list[DeadLetter]:
    """Appends a copy of each stray to its space's partition, and returns a dead letter for any too large.

    A copy keeps its event's id, so it is applied once even if two workers forward it.
    """
    by_space: dict[bytes, list[Stray]] = defaultdict(list)
    for stray in strays:
        by_space[stray.message.key].append(stray)
    needed = [stray for of_space in by_space.values() for stray in _still_needed(reader, of_space)]
    dead_letters = []
    try:
        writer.append([stray.message for stray in needed])
    except InvalidInput:
        for entry, message in needed:
            try:
                writer.append([message])
            except InvalidInput as error:
                reason = f"it is on its space's former partition, and could not be forwarded: {error}"
                dead_letters.append(DeadLetter(entry.position, entry.time, entry.event.key, reason))
    metrics.FORWARDED.inc(len(needed) - len(dead_letters))
    return dead_letters


def forward_strays_of_ended_epochs(reader: LogReader, writer: LogWriter, epoch: Epoch) -> None:
    """Forwards what Kafka still has of earlier epochs' strays, for tables that start in this epoch."""
    history = reader.history(epoch)
    for ended in history.epochs_before(epoch)[1:]:  # the topic's first epoch has no former partitions
        for partition in range(ended.partitions):
            start, end = reader.start_offset(partition), history.end(ended, partition) or 0
            while start < end:
                records, start = reader.read(ended, partition, start, end)
                if strays := list(filter(None, (as_stray(reader, ended, record) for record in records))):
                    forward_strays(reader, writer, strays)


def _still_needed(reader: LogReader, strays: list[Stray]) -> list[Stray]:
    """Returns those of one space's strays that have no copy yet, and that no later erasure has covered.

    A copy would be folded after such an erasure, and so would bring its text back.
    """
    needed: dict[str, Stray] = {}
    for stray in strays:
        needed.setdefault(stray.entry.event.id, stray)
    for later in _entries_since(reader, strays[0]):
        needed.pop(later.event.id, None)
        if later.event.erases:
            needed = {id: stray for id, stray in needed.items() if not _is_erased_by(stray.entry, later)}
        if not needed:
            break
    return list(needed.values())


def _is_erased_by(stray: Entry, erasure: Entry) -> bool:
    covers_it = isinstance(erasure.event.data, ErasedAll) or erasure.event.subject == stray.event.subject
    return covers_it and erasure.time > stray.time and not stray.event.erases


def _entries_since(reader: LogReader, stray: Stray) -> Iterable[Entry]:
    """Returns a space's entries, at least from the time of a stray on."""
    entry, key = stray.entry, stray.message.key
    epoch = reader.control.settled().epoch or reader.require_epoch()
    partition = partition_of(key, epoch.partitions)
    first, trimmed_to = reader.first_offset_since(partition, entry.time), reader.start_offset(partition)
    is_in_kafka = first > trimmed_to or trimmed_to <= reader.history(epoch).start(epoch, partition)
    if is_in_kafka and entry.position.epoch == epoch.number:
        return reader.entries(
            epoch, reader.live.scan_key(epoch, partition, key, first, reader.end_offset(partition))
        )
    return SpaceLog(reader, epoch, entry.event.tenant, entry.event.space).read_to().entries
