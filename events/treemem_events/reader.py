"""Reads the log by offset, wherever it is kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from treemem_events.codec import Record
from treemem_schemas.errors import Halted

EPOCH_OPENED = "treemem.epoch_opened.v1"
BATCH_RECORDS = 2000
BATCH_BYTES = 8 * 1024 * 1024
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)


class Trimmed(Halted):
    """These records have left the live log."""


@dataclass(frozen=True)
class Epoch:
    """One life of the topic. Offsets mean something only within it."""

    number: int
    topic_id: str
    partitions: int


class Batch(NamedTuple):
    """Offsets have gaps, so `next_offset` may lie well past the last record."""

    records: list[Record]
    next_offset: int


class Watcher(Protocol):
    def wait_for_appends(self, timeout: float) -> list[int]:
        """Waits for appends, and returns the partitions that got them."""

    def close(self) -> None: ...


@lru_cache(maxsize=64)  # the records of one append share their time
def time_of(milliseconds: int) -> datetime:
    return _UNIX + timedelta(milliseconds=milliseconds)


class LogReader(ABC):
    """Safe to share between threads."""

    topic: str

    @abstractmethod
    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        """The control topic's events from an offset, or from its start if it was made anew; and its end."""

    @abstractmethod
    def end_offsets(self, partitions: range) -> list[int]:
        """The offset that each partition will give its next record."""

    @abstractmethod
    def start_offset(self, partition: int) -> int:
        """The first offset that has not been trimmed."""

    @abstractmethod
    def first_offset_since(self, partition: int, moment: datetime) -> int:
        """The offset of the first record appended at or after a time, or else the end."""

    @abstractmethod
    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        """The first batch of the records from `start` up to `end`, which must not be past the log's end."""

    @abstractmethod
    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        """Waits for records from these offsets on, and returns a batch for each partition that has some."""

    @abstractmethod
    def watch(self, ends: list[int]) -> Watcher:
        """Notices appends beyond these offsets."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def live(self) -> "LogReader":
        """The same log, without its archive."""
        return self

    def epoch(self) -> Epoch | None:
        """The latest epoch that the control topic records."""
        found: dict[int, Epoch] = {}
        for event in self.read_control(0)[0]:
            if event["type"] == EPOCH_OPENED:
                found.setdefault(event["data"]["number"], Epoch(**event["data"]))
        return found[max(found)] if found else None

    def require_epoch(self) -> Epoch:
        if epoch := self.epoch():
            return epoch
        raise Halted(f"there is no log named {self.topic}; run `treemem migrate` to create it")

    def end_offset(self, partition: int) -> int:
        return self.end_offsets(range(partition, partition + 1))[0]

    def scan(self, epoch: Epoch, partition: int, start: int, end: int) -> Iterator[Record]:
        while start < end:
            records, start = self.read(epoch, partition, start, end)
            yield from records

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        return (record for record in self.scan(epoch, partition, start, end) if record.key == key)

    def scan_earlier_epochs(self, epoch: Epoch, partition: int, key: bytes | None = None) -> Iterator[Record]:
        """The records of earlier epochs, which only an archive has."""
        if epoch.number > 1:
            raise Halted("the log began before this topic did, in an archive; set TREEMEM_ARCHIVE")
        return iter(())
