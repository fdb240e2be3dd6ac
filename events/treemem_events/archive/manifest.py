"""Reads and changes the archive of one partition: its segments, and the manifest that lists them."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from hashlib import sha256
from secrets import token_hex

import orjson

from treemem_events.archive import segments
from treemem_events.archive.stores import FileStore
from treemem_events.codec import Record
from treemem_events.epochs import Epoch
from treemem_schemas.errors import Conflict, Halted

FORMAT_VERSION = 1
_MANIFESTS_KEPT = 10
_MAX_RELOAD_ATTEMPTS = 5


class Damaged(Halted):
    """Raised when a file of the archive is missing, or differs from what was written."""


@dataclass(frozen=True)
class Segment:
    """Describes a Parquet file with the offsets from `start` up to `end`. Manifests store these fields."""

    file: str
    start: int
    end: int
    size: int
    """The bytes in its records' values, before compression."""
    sha256: str


class ArchiveManifest:
    """Gives access to one partition's segments, as the manifest that it loaded last lists them.

    Manifests are numbered and never modified. A change creates the manifest with the next number. Only one
    writer can create that file, so of two concurrent changes one fails.
    """

    def __init__(self, store: FileStore, topic: str, epoch: Epoch, partition: int) -> None:
        self._store = store
        self.epoch = epoch
        self.partition = partition
        self._folder = f"{topic}/epoch-{epoch.number:03}/partition-{partition:04}"
        self.version = 0
        self.segments: list[Segment] = []
        """In order of offset, starting at zero and without gaps."""
        self.reload()

    @property
    def end(self) -> int:
        """Returns the first offset that is not archived."""
        return self.segments[-1].end if self.segments else 0

    def segment_at(self, offset: int) -> Segment | None:
        """Returns the segment that covers an offset, or None if the archive ends before it."""
        index = bisect_right(self.segments, offset, key=lambda segment: segment.end)
        return self.segments[index] if index < len(self.segments) else None

    def reload(self) -> bool:
        """Loads the latest manifest, and returns whether it is newer than the one loaded before."""
        previous_version = self.version
        for _ in range(_MAX_RELOAD_ATTEMPTS):
            if not (names := self._list_manifests()):
                return False
            try:
                self._load(names[-1])
            except FileNotFoundError:  # later commits have deleted it since it was listed
                continue
            break
        return self.version != previous_version

    def read(self, segment: Segment, key: bytes | None = None) -> list[Record]:
        """Returns a segment's records, or only those with `key`. Raises `Damaged` if they fail their check.

        A whole segment is checked against the manifest's hash, and a part of one by Parquet's checksums.
        """
        try:
            if key is None:
                return segments.unpack(self._read_verified(segment), self.epoch.number, self.partition)
            with closing(self._store.open(self._segment_path(segment))) as file:
                return segments.unpack(file, self.epoch.number, self.partition, key)
        except segments.READ_ERRORS as error:
            raise self._damaged(segment, error) from None

    def verify(self, segment: Segment) -> None:
        """Raises `Damaged` unless a segment's file exists and matches its hash."""
        try:
            self._read_verified(segment)
        except FileNotFoundError as error:
            raise self._damaged(segment, error) from None

    def write(self, records: Sequence[Record], start: int, end: int) -> Segment:
        """Writes a segment's file and reads it back. It is not part of the archive until `commit`."""
        data = segments.pack(records)
        file_name = f"{start:013}-{end:013}-{token_hex(4)}.parquet"
        size = sum(len(record.value or b"") for record in records)
        segment = Segment(file_name, start, end, size, sha256(data).hexdigest())
        path = self._segment_path(segment)
        self._store.create(path, data)
        if self.read(segment) != list(records):
            raise Damaged(f"the archive's segment {path} does not read back as it was written")
        return segment

    def commit(self, new: Segment | None = None) -> None:
        """Writes the next manifest, in which `new` replaces the segments that it covers.

        Then it deletes every segment file that is not listed, and all but the latest manifests. That may
        delete a file which another archiver has just written. It does no harm: that archiver started from
        an older manifest, so its own commit fails.

        Raises:
            Conflict: Another archiver has committed since this manifest was loaded.
        """
        listed = self.segments
        if new:
            unaffected = [old for old in self.segments if not new.start <= old.start < new.end]
            listed = sorted([*unaffected, new], key=lambda segment: segment.start)
        existing_files = self._store.list_files(f"{self._folder}/segments")
        name = f"{self._folder}/manifests/{self.version + 1:010}.json"
        content = {"format": FORMAT_VERSION, "epoch": asdict(self.epoch), "segments": listed}
        created = self._store.create(name, orjson.dumps(content, option=orjson.OPT_INDENT_2))
        # After a long pause, a writer could create a number that others have used and deleted meanwhile.
        if not created or (manifests := self._list_manifests())[-1] != name:
            # The new file may hold text that the other archiver has erased, so it must not stay behind.
            if new and self.reload() and new not in self.segments:
                self._store.delete(self._segment_path(new))
            raise Conflict(f"another archiver has changed {self._folder}")
        self.version += 1
        self.segments = listed
        unlisted_files = set(existing_files) - set(map(self._segment_path, listed))
        for obsolete in [*unlisted_files, *manifests[:-_MANIFESTS_KEPT]]:
            self._store.delete(obsolete)

    def _load(self, name: str) -> None:
        """Reads and checks one manifest file, and makes it the current one."""
        data = self._store.read(name)
        try:
            content = orjson.loads(data)
            if content["format"] != FORMAT_VERSION:
                raise Halted(f"the archive's {name} is of a later format; upgrade treemem")
            listed = [Segment(**fields) for fields in content["segments"]]
            topic_id = content["epoch"]["topic_id"]
        except (KeyError, TypeError, ValueError):
            raise Damaged(f"the archive's manifest {name} is damaged") from None
        if topic_id != self.epoch.topic_id:
            raise Halted(
                f"the archive's {self._folder} is of another topic of that name; set another TREEMEM_ARCHIVE"
            )
        expected_starts = [0, *(segment.end for segment in listed)][:-1]
        if [segment.start for segment in listed] != expected_starts:
            raise Damaged(f"the archive's manifest {name} has a gap")
        self.version = int(name.rpartition("/")[2].removesuffix(".json"))
        self.segments = listed

    def _read_verified(self, segment: Segment) -> bytes:
        """Returns a segment's file, after checking it against its hash."""
        data = self._store.read(self._segment_path(segment))
        if sha256(data).hexdigest() != segment.sha256:
            raise self._damaged(segment, None)
        return data

    def _damaged(self, segment: Segment, cause: BaseException | None) -> Damaged:
        state = "missing" if isinstance(cause, FileNotFoundError) else "damaged"
        return Damaged(f"the archive's segment {self._segment_path(segment)} is {state}")

    def _list_manifests(self) -> list[str]:
        """Returns the names of the manifest files, oldest first."""
        names = self._store.list_files(f"{self._folder}/manifests")
        return [name for name in names if name.endswith(".json")]

    def _segment_path(self, segment: Segment) -> str:
        return f"{self._folder}/segments/{segment.file}"
