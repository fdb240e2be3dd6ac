"""Sorts a batch of the log's records into those that the fold applies, reports or forwards."""

from collections import defaultdict
from dataclasses import dataclass, field

from treemem_core import metrics
from treemem_events.codec import DeadLetter, Message, Record
from treemem_events.encryption.sealing import parse_sealed
from treemem_events.epochs import Epoch
from treemem_events.reader import LogReader
from treemem_events.routing import partition_of
from treemem_events.topics import Topics
from treemem_events.writer import LogWriter
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Entry


@dataclass
class DecodedRecords:
    """Collects the records of one commit."""

    by_space: dict[tuple[str, str], list[Entry]] = field(default_factory=lambda: defaultdict(list))
    dead_letters: list[DeadLetter] = field(default_factory=list)
    strays: list[Record] = field(default_factory=list)
    """The events that a writer put on their space's former partition, because it missed a repartition."""


def decode_records(reader: LogReader, topics: Topics, epoch: Epoch, records: list[Record]) -> DecodedRecords:
    """Decodes an epoch's records. Raises `Halted` if one is misplaced because the topic was grown by hand."""
    result, has_misplaced = DecodedRecords(), False
    for record in records:
        decoded = reader.decode(record, epoch.partitions)
        if isinstance(decoded, Entry):
            result.by_space[decoded.event.tenant, decoded.event.space].append(decoded)
            if reader.keyring.store and not parse_sealed(record.value):
                metrics.PLAIN_RECORDS.inc()
        elif decoded and is_stray(reader, epoch, record):
            result.strays.append(record)
        elif decoded:
            result.dead_letters.append(decoded)
            has_misplaced |= (
                partition_of(record.key or b"", epoch.partitions) != record.position.partition_number
            )
    if has_misplaced:
        topics.check(epoch)
    return result


def is_stray(reader: LogReader, epoch: Epoch, record: Record) -> bool:
    """Tells whether a record is a valid event that lies on its space's former partition."""
    count = reader.history(epoch).stray_count(epoch, record.position.partition_number, record.key or b"")
    return count is not None and isinstance(reader.decode(record, count), Entry)


def forward_strays(writer: LogWriter, decoded: DecodedRecords) -> None:
    """Appends a copy of each stray to its space's partition. One that is too large becomes a dead letter.

    A copy keeps its event's id, so it is applied once however often it is forwarded.
    """
    messages = [Message(record.key or b"", record.value or b"") for record in decoded.strays]
    try:
        writer.append(messages)
    except InvalidInput:
        for record, message in zip(decoded.strays, messages, strict=True):
            try:
                writer.append([message])
            except InvalidInput as error:
                reason = f"it is on its space's former partition, and could not be forwarded: {error}"
                decoded.dead_letters.append(
                    DeadLetter(record.position, record.time, message.key.decode(), reason)
                )
    metrics.FORWARDED.inc(len(messages))
