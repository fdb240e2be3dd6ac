"""One partition's part of the archive: its segments, and the manifest that lists them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from hashlib import sha256
from secrets import token_hex

import orjson

from treemem_events.archive import segments
from treemem_events.archive.stores import Store
from treemem_events.codec import Record
from treemem_events.reader import Epoch
from treemem_schemas.errors import Conflict, Halted

FORMAT = 1
_MANIFESTS_KEPT, _RELOADS = 10, 5


class Damaged(Halted):
    """A file of the archive is missing, or is not what was written."""


@dataclass(frozen=True)
class Segment:
    """It holds the offsets from `start` up to `end`. `size` counts its records' bytes before compression."""

    file: str
    start: int
    end: int
    size: int
    sha256: str


class ArchiveManifest:
    """As of one manifest. Each new one has the next number, and only one writer can create that."""

    def __init__(self, store: Store, topic: str, epoch: Epoch, partition: int) -> None:
        self._store, self._epoch, self._partition = store, epoch, partition
        self._folder = f"{topic}/epoch-{epoch.number:03}/partition-{partition:04}"
        self.version = 0
        self.segments: list[Segment] = []
        self.reload()

    @property
    def end(self) -> int:
        return self.segments[-1].end if self.segments else 0

    def reload(self) -> bool:
        """Whether there was a newer manifest."""
        before = self.version
        for _ in range(_RELOADS):
            if not (names := self._manifests()):
                return False
            try:
                self._take(names[-1], self._store.read(names[-1]))
            except FileNotFoundError:
                continue
            break
        return self.version != before

    def read(self, segment: Segment, key: bytes | None = None) -> list[Record]:
        """A whole segment is checked against the manifest, and a part of one by Parquet's checksums."""
        try:
            if key is None:
                return segments.unpack(self._checked(segment), self._epoch.number, self._partition)
            with closing(self._store.open(self._path(segment))) as file:
                return segments.unpack(file, self._epoch.number, self._partition, key)
        except segments.UNREADABLE as error:
            raise self._damaged(segment, error) from None

    def verify(self, segment: Segment) -> None:
        try:
            self._checked(segment)
        except FileNotFoundError as error:
            raise self._damaged(segment, error) from None

    def write(self, records: Sequence[Record], start: int, end: int) -> Segment:
        """Writes a segment and reads it back. It counts for nothing until `commit` lists it."""
        data = segments.pack(records)
        size = sum(len(record.value or b"") for record in records)
        segment = Segment(
            f"{start:013}-{end:013}-{token_hex(4)}.parquet", start, end, size, sha256(data).hexdigest()
        )
        self._store.create(self._path(segment), data)
        if self.read(segment) != list(records):
            raise Damaged(f"the archive's segment {self._path(segment)} does not read back as it was written")
        return segment

    def commit(self, new: Segment | None = None) -> None:
        """Lists a segment in the place of those that it covers, then deletes every file that is not listed.

        A rival's unlisted file may go too, but then its own commit fails, since it follows an older manifest.
        """
        kept = [old for old in self.segments if not (new and new.start <= old.start < new.end)]
        listed = sorted([*kept, *filter(None, [new])], key=lambda segment: segment.start)
        files, name = self._store.names(f"{self._folder}/segments"), self._manifest(self.version + 1)
        manifest = {"format": FORMAT, "epoch": asdict(self._epoch), "segments": listed}
        created = self._store.create(name, orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
        # A writer that slept through many commits could create a number that had been deleted again.
        if not created or (manifests := self._manifests())[-1] != name:
            # No manifest that counts lists the new file, which may hold what the rival has erased.
            if new and self.reload() and new not in self.segments:
                self._store.delete(self._path(new))
            raise Conflict(f"another archiver has changed {self._folder}")
        self.version, self.segments = self.version + 1, listed
        for stale in [*set(files) - set(map(self._path, listed)), *manifests[:-_MANIFESTS_KEPT]]:
            self._store.delete(stale)

    def _take(self, name: str, data: bytes) -> None:
        try:
            manifest = orjson.loads(data)
            if manifest["format"] != FORMAT:
                raise Halted(f"the archive's {name} is of a later format; upgrade treemem")
            found, topic_id = [Segment(**one) for one in manifest["segments"]], manifest["epoch"]["topic_id"]
        except (KeyError, TypeError, ValueError):
            raise Damaged(f"the archive's manifest {name} is damaged") from None
        if topic_id != self._epoch.topic_id:
            raise Halted(
                f"the archive's {self._folder} is of another topic of that name; set another TREEMEM_ARCHIVE"
            )
        if [one.start for one in found] != [0, *(one.end for one in found)][:-1]:
            raise Damaged(f"the archive's manifest {name} has a gap")
        self.version, self.segments = int(name.rpartition("/")[2].removesuffix(".json")), found

    def _checked(self, segment: Segment) -> bytes:
        data = self._store.read(self._path(segment))
        if sha256(data).hexdigest() != segment.sha256:
            raise self._damaged(segment, None)
        return data

    def _damaged(self, segment: Segment, error: BaseException | None) -> Damaged:
        how = "missing" if isinstance(error, FileNotFoundError) else "damaged"
        return Damaged(f"the archive's segment {self._path(segment)} is {how}")

    def _manifests(self) -> list[str]:
        return [name for name in self._store.names(f"{self._folder}/manifests") if name.endswith(".json")]

    def _manifest(self, version: int) -> str:
        return f"{self._folder}/manifests/{version:010}.json"

    def _path(self, segment: Segment) -> str:
        return f"{self._folder}/segments/{segment.file}"
