"""Reads the whole log: the archive as far as need be, then the live log. It never skips an offset."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import orjson

from treemem_events.archive.stores import open_store
from treemem_events.codec import Record
from treemem_events.reader import BATCH_RECORDS, EPOCH_OPENED, Batch, Epoch, LogReader, Trimmed, Watcher
from treemem_schemas.errors import Halted, Unavailable

if TYPE_CHECKING:
    from treemem_events.archive.manifest import ArchiveManifest, Segment


class ArchivedLog(LogReader):
    def __init__(self, live: LogReader, location: str) -> None:
        self._live, self.topic = live, live.topic
        self._store = open_store(location)
        self._unpacked: tuple[Segment, list[Record]] | None = None

    @property
    def live(self) -> LogReader:
        return self._live

    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        return self._live.read_control(offset)

    def end_offsets(self, partitions: range) -> list[int]:
        return self._live.end_offsets(partitions)

    def start_offset(self, partition: int) -> int:
        return self._live.start_offset(partition)

    def first_offset_since(self, partition: int, moment: datetime) -> int:
        return self._live.first_offset_since(partition, moment)

    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        return self._live.tail(epoch, starts, timeout)

    def watch(self, ends: list[int]) -> Watcher:
        return self._live.watch(ends)

    def close(self) -> None:
        """The live log is its opener's to close."""

    def manifest(self, epoch: Epoch, partition: int) -> "ArchiveManifest":
        from treemem_events.archive.manifest import (
            ArchiveManifest,  # loads pyarrow, which most processes never need
        )

        return ArchiveManifest(self._store, self.topic, epoch, partition)

    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        try:
            return self._live.read(epoch, partition, start, end, limit)
        except Trimmed as trimmed:
            if not (found := self._segment_at(self.manifest(epoch, partition), start, None)):
                raise Trimmed(f"{trimmed}, and the archive does not have them") from None
        segment, records = found
        first, last = (bisect_left(records, at, key=lambda r: r.position.offset) for at in (start, end))
        if first + limit < last:
            return Batch(records[first : first + limit], records[first + limit].position.offset)
        self._unpacked = None
        return Batch(records[first:last], min(end, segment.end))

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        """The archive comes first, since it gives one space's records without reading the others'."""
        try:
            ledger = self.manifest(epoch, partition)
            while start < end and (found := self._segment_at(ledger, start, key)):
                yield from (record for record in found[1] if start <= record.position.offset < end)
                start = found[0].end
        except Unavailable:
            if start < self.start_offset(partition):
                raise
        yield from super().scan_key(epoch, partition, key, start, end)

    def scan_earlier_epochs(self, epoch: Epoch, partition: int, key: bytes | None = None) -> Iterator[Record]:
        earlier = [one for one in self.epochs() if one.number < epoch.number] if epoch.number > 1 else []
        if len(earlier) != epoch.number - 1:
            raise Halted("the archive lacks an earlier epoch of the log")
        for ledger in (self.manifest(one, partition) for one in earlier):
            offset = 0
            while found := self._segment_at(ledger, offset, key):
                yield from (record for record in found[1] if record.position.offset >= offset)
                offset = found[0].end

    def epochs(self) -> list[Epoch]:
        """Those that the archive has records of, oldest first."""
        names = [name for name in self._store.names(f"{self.topic}/epochs") if name.endswith(".json")]
        return [Epoch(**orjson.loads(self._store.read(name))) for name in names]

    def save_control(self, epoch: Epoch) -> None:
        """Copies what a new topic would need of the control topic."""
        topic, name = self.topic, f"{self.topic}/epochs/{epoch.number:03}.json"
        if name not in self._store.names(f"{topic}/epochs"):
            self._store.create(name, orjson.dumps(epoch))
        if self.epochs()[-1] != epoch:
            raise Halted(
                f"the archive is of an earlier topic named {topic}; run `treemem reopen` to go on from it"
            )
        events, end = self.read_control(0)
        name, older = (
            f"{topic}/control/{epoch.number:03}-{end:013}.json",
            self._store.names(f"{topic}/control"),
        )
        if name not in older:
            self._store.create(
                name, orjson.dumps([event for event in events if event["type"] != EPOCH_OPENED])
            )
            for stale in (one for one in older if one < name):
                self._store.delete(stale)

    def saved_control(self) -> list[dict[str, Any]]:
        names = [name for name in self._store.names(f"{self.topic}/control") if name.endswith(".json")]
        events: list[dict[str, Any]] = orjson.loads(self._store.read(names[-1])) if names else []
        return events

    def _segment_at(
        self, ledger: "ArchiveManifest", offset: int, key: bytes | None
    ) -> "tuple[Segment, list[Record]] | None":
        from treemem_events.archive.manifest import Damaged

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
