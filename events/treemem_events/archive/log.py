"""Reads the whole log: from the archive as far as need be, and then from Kafka. It never skips an offset."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

from treemem_events.archive.stores import open_store
from treemem_events.codec import Record
from treemem_events.reader import BATCH_RECORDS, Batch, Epoch, LogReader, Trimmed
from treemem_events.settings import KafkaSettings

if TYPE_CHECKING:
    from treemem_events.archive.ledger import Ledger, Segment


class ArchivedLog(LogReader):
    def __init__(self, settings: KafkaSettings, location: str) -> None:
        super().__init__(settings)
        self._store = open_store(location)
        self._unpacked: tuple[Segment, list[Record]] | None = None

    def ledger(self, epoch: Epoch, partition: int) -> "Ledger":
        from treemem_events.archive.ledger import Ledger  # loads pyarrow, which most processes never need

        return Ledger(self._store, self.settings.topic, epoch, partition)

    def read(self, epoch: Epoch, partition: int, start: int, end: int, most: int = BATCH_RECORDS) -> Batch:
        try:
            return super().read(epoch, partition, start, end, most)
        except Trimmed as trimmed:
            if not (found := self._segment_at(self.ledger(epoch, partition), start, None)):
                raise Trimmed(f"{trimmed}, and the archive does not have them") from None
        segment, records = found
        first, last = (bisect_left(records, at, key=lambda r: r.position.offset) for at in (start, end))
        if first + most < last:
            return Batch(records[first : first + most], records[first + most].position.offset)
        self._unpacked = None
        return Batch(records[first:last], min(end, segment.end))

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        """The archive comes first, since it gives one space's records without reading the others'."""
        from treemem_events.archive.ledger import Damaged

        try:
            ledger = self.ledger(epoch, partition)
            while start < end and (found := self._segment_at(ledger, start, key)):
                yield from (record for record in found[1] if start <= record.position.offset < end)
                start = found[0].end
        except Damaged:
            if start < self.start(partition):
                raise
        yield from super().scan_key(epoch, partition, key, start, end)

    def _segment_at(
        self, ledger: "Ledger", offset: int, key: bytes | None
    ) -> "tuple[Segment, list[Record]] | None":
        from treemem_events.archive.ledger import Damaged

        while segment := next((one for one in ledger.segments if one.start <= offset < one.end), None):
            if key is None and (unpacked := self._unpacked) and unpacked[0] == segment:
                return unpacked
            try:
                found = segment, ledger.read(segment, key)
            except Damaged:
                if ledger.reload():  # it was replaced in the meantime
                    continue
                raise
            if key is None:
                self._unpacked = found
            return found
        return None
