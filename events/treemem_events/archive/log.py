"""Reads the archive and the live log as one log."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import orjson

from treemem_events.archive.stores import open_store
from treemem_events.blobs import SpaceBlobs, spaces_with_blobs
from treemem_events.codec import Record
from treemem_events.encryption.blob_cipher import BlobCipher
from treemem_events.epochs import EPOCH_CLOSING, EPOCH_OPENED, Epoch
from treemem_events.reader import BATCH_RECORDS, Batch, LogReader, Trimmed, Watcher
from treemem_schemas.errors import Halted, Unavailable

# The manifest module loads pyarrow, which most processes never need, so methods import it on first use.
if TYPE_CHECKING:
    from treemem_events.archive.manifest import ArchiveManifest, Segment


class ArchivedLog(LogReader):
    """Wraps a reader of the live log, and takes from the archive whatever has been trimmed from that log.

    It never skips an offset: if neither place has a record, the read fails.
    """

    def __init__(self, live: LogReader, location: str) -> None:
        super().__init__(live.topic, live.control, live.keyring)
        self._live = live
        self._store = open_store(location)
        # A segment is read in several batches, so the one that is being read stays unpacked.
        self._current_segment: tuple[Segment, list[Record]] | None = None

    @property
    def live(self) -> LogReader:
        return self._live

    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        return self._live.read_control(offset)

    @property
    def uncommitted(self) -> LogReader:
        return self._live.uncommitted

    def end_offsets(self, partitions: range) -> list[int]:
        return self._live.end_offsets(partitions)

    def start_offset(self, partition: int) -> int:
        return self._live.start_offset(partition)

    def first_offset_since(self, partition: int, moment: datetime) -> int:
        return self._live.first_offset_since(partition, moment)

    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        return self._live.tail(epoch, starts, timeout)

    def watch(self, end_offsets: list[int]) -> Watcher:
        return self._live.watch(end_offsets)

    def close(self) -> None:
        """Does nothing, because whoever opened the live log closes it."""

    def manifest(self, epoch: Epoch, partition: int) -> "ArchiveManifest":
        """Loads the latest manifest of one partition in one epoch."""
        from treemem_events.archive.manifest import ArchiveManifest

        return ArchiveManifest(self._store, self.topic, epoch, partition)

    def blobs(self, tenant: str, space: str) -> SpaceBlobs:
        """Returns the attachments of one space, which the archive's store holds too."""
        return SpaceBlobs(self._store, self.topic, tenant, space, BlobCipher(self.keyring, self.control))

    def spaces_with_blobs(self) -> list[SpaceBlobs]:
        """Returns the attachments of every space that has had any."""
        return [self.blobs(*names) for names in spaces_with_blobs(self._store, self.topic)]

    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        """Reads a batch from the live log, or from the archive if the live log has been trimmed past it."""
        try:
            return self._live.read(epoch, partition, start, end, limit)
        except Trimmed as error:
            if not (loaded := self._load_segment(self.manifest(epoch, partition), start, key=None)):
                raise Trimmed(f"{error}, and the archive does not have them") from None
        segment, records = loaded
        first = bisect_left(records, start, key=lambda record: record.position.offset)
        stop = bisect_left(records, end, key=lambda record: record.position.offset)
        if first + limit < stop:
            return Batch(records[first : first + limit], records[first + limit].position.offset)
        self._current_segment = None
        return Batch(records[first:stop], min(end, segment.end))

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        """Yields one space's records, preferring the archive, which can skip those of other spaces."""
        try:
            manifest = self.manifest(epoch, partition)
            while start < end and (loaded := self._load_segment(manifest, start, key)):
                segment, records = loaded
                yield from (record for record in records if start <= record.position.offset < end)
                start = segment.end
        except Unavailable:
            # A failing archive matters only if the live log has lost some of the remaining records.
            if max(start, self.history(epoch).start(epoch, partition)) < self.start_offset(partition):
                raise
        yield from super().scan_key(epoch, partition, key, start, end)

    def earlier_epochs(self, epoch: Epoch) -> list[Epoch]:
        if epoch.number == 1:
            return []
        earlier = self.history(epoch).epochs_before(epoch)
        first_in_topic = (earlier[0] if earlier else epoch).number
        if first_in_topic > 1:
            earlier = [one for one in self.epochs() if one.number < first_in_topic] + earlier
        if len(earlier) != epoch.number - 1:
            raise Halted("the archive lacks an earlier epoch of the log")
        return earlier

    def scan_ended(self, epoch: Epoch, partition: int, key: bytes | None) -> Iterator[Record]:
        """Reads an epoch of the present topic as any other, and one of an earlier topic from the archive."""
        if self.control.state().history.growth_after(epoch):
            yield from super().scan_ended(epoch, partition, key)
            return
        manifest, offset = self.manifest(epoch, partition), 0
        while loaded := self._load_segment(manifest, offset, key):
            segment, records = loaded
            yield from (record for record in records if record.position.offset >= offset)
            offset = segment.end

    def epochs(self) -> list[Epoch]:
        """Returns the epochs that the archive has records of, oldest first."""
        return [Epoch(**orjson.loads(self._store.read(name))) for name in self._json_files("epochs")]

    def save_control(self, epoch: Epoch) -> None:
        """Archives the epoch, and the control events that a replacement for a lost topic would need."""
        of_topic, saved = self.history(epoch).epochs_through(epoch), self._json_files("epochs")
        for one in of_topic:
            if (epoch_file := f"{self.topic}/epochs/{one.number:03}.json") not in saved:
                self._store.create(epoch_file, orjson.dumps(one))
        archived = self.epochs()
        if archived[-1].topic_id != epoch.topic_id or not set(of_topic).issubset(archived):
            raise Halted(
                f"the archive is of an earlier topic named {self.topic}; "
                "run `treemem reopen` to go on from it"
            )
        events, end = self.read_control(0)
        control_file = f"{self.topic}/control/{epoch.number:03}-{end:013}.json"
        existing = self._store.list_files(f"{self.topic}/control")
        if control_file not in existing:
            to_save = [event for event in events if event["type"] not in (EPOCH_OPENED, EPOCH_CLOSING)]
            self._store.create(control_file, orjson.dumps(to_save))
            for name in existing:
                if name < control_file:
                    self._store.delete(name)

    def saved_control(self) -> list[dict[str, Any]]:
        """Returns the control events that `save_control` archived last."""
        names = self._json_files("control")
        events: list[dict[str, Any]] = orjson.loads(self._store.read(names[-1])) if names else []
        return events

    def _json_files(self, folder: str) -> list[str]:
        return [name for name in self._store.list_files(f"{self.topic}/{folder}") if name.endswith(".json")]

    def _load_segment(
        self, manifest: "ArchiveManifest", offset: int, key: bytes | None
    ) -> "tuple[Segment, list[Record]] | None":
        """Returns the segment that covers an offset and its records, or None if the archive ends before it.

        With a `key`, only the records that have that key are returned.
        """
        from treemem_events.archive.manifest import Damaged

        while segment := manifest.segment_at(offset):
            current = self._current_segment
            if key is None and current and current[0] == segment:
                return current
            try:
                loaded = segment, manifest.read(segment, key)
            except Damaged:
                if manifest.reload():  # an archiver has replaced the segment since the manifest was loaded
                    continue
                raise
            if key is None:
                self._current_segment = loaded
            return loaded
        return None
