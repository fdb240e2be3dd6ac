"""Sorts a batch of the log's records into those that the fold applies, reports or forwards."""

from collections import defaultdict
from dataclasses import dataclass, field

from treemem_core import metrics
from treemem_core.projections.strays import Stray, as_stray
from treemem_events.codec import DeadLetter, Record
from treemem_events.encryption.sealing import parse_sealed
from treemem_events.epochs import Epoch
from treemem_events.reader import LogReader
from treemem_events.routing import partition_of
from treemem_events.topics import Topics
from treemem_schemas.events import Entry


@dataclass
class DecodedRecords:
    """Collects the records of one commit."""

    by_space: dict[tuple[str, str], list[Entry]] = field(default_factory=lambda: defaultdict(list))
    dead_letters: list[DeadLetter] = field(default_factory=list)
    strays: list[Stray] = field(default_factory=list)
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
        elif decoded and (stray := as_stray(reader, epoch, record)):
            result.strays.append(stray)
        elif decoded:
            result.dead_letters.append(decoded)
            has_misplaced |= (
                partition_of(record.key or b"", epoch.partitions) != record.position.partition_number
            )
    if has_misplaced:
        topics.check(epoch)
    return result
