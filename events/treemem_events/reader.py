"""Defines how the log is read by offset, whether it is kept in Kafka or in SQLite."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from treemem_events.codec import Record
from treemem_schemas.errors import Halted

# The type of the control event that starts an epoch.
EPOCH_OPENED = "treemem.epoch_opened.v1"
# A read ends its batch as soon as it reaches either of these sizes.
BATCH_RECORDS = 2000
BATCH_BYTES = 8 * 1024 * 1024


class Trimmed(Halted):
    """Raised when the requested records have been deleted from the live log."""


@dataclass(frozen=True)
class Epoch:
    """Identifies one lifetime of the topic.

    A topic that replaces a lost or moved one starts the next epoch. Its offsets start again from zero,
    so an offset has a meaning only together with its epoch.
    """

    number: int
    topic_id: str
    partitions: int


class Batch(NamedTuple):
    """Holds consecutive records of one partition, and the offset at which to continue reading.

    Offsets can have gaps, so `next_offset` may lie well past the last record.
    """

    records: list[Record]
    next_offset: int


class Watcher(Protocol):
    """Reports which partitions are appended to, without returning their records."""

    def wait_for_appends(self, timeout: float) -> list[int]:
        """Waits up to `timeout` seconds for new records, and returns the partitions that have some."""

    def close(self) -> None:
        """Releases the watcher's connection."""


class LogReader(ABC):
    """Reads the log. One reader may be shared between threads.

    Wherever a method takes the offsets `start` and `end`, `start` is included and `end` is not.
    """

    topic: str

    @abstractmethod
    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        """Returns the control topic's events from `offset` on, and the offset to pass next time.

        An offset past the end means that the topic has been recreated, so all of it is returned.
        """

    @abstractmethod
    def end_offsets(self, partitions: range) -> list[int]:
        """Returns, for each partition, the offset that its next record will get."""

    @abstractmethod
    def start_offset(self, partition: int) -> int:
        """Returns the first offset of a partition that has not been trimmed from the live log."""

    @abstractmethod
    def first_offset_since(self, partition: int, moment: datetime) -> int:
        """Returns the offset of the first record appended at or after `moment`, or else the end offset."""

    @abstractmethod
    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        """Returns the first batch, of at most `limit` records, from `start` up to `end`.

        `end` must not be past the partition's end offset. Raises `Trimmed` if the records are gone.
        """

    @abstractmethod
    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        """Waits up to `timeout` seconds for records, and returns a batch for each partition that has some.

        `starts` maps each partition to follow to the first offset that is wanted from it.
        """

    @abstractmethod
    def watch(self, end_offsets: list[int]) -> Watcher:
        """Returns a watcher of appends beyond these offsets, of which there is one for each partition."""

    @abstractmethod
    def close(self) -> None:
        """Releases the reader's connections."""

    @property
    def live(self) -> "LogReader":
        """Returns a reader of the same log that does not use the archive."""
        return self

    @property
    def uncommitted(self) -> "LogReader":
        """Returns a reader of the live log that also sees past another producer's open Kafka transaction.

        Every other reader ends where such a transaction begins, even if later records have been acknowledged.
        """
        return self

    def epoch(self) -> Epoch | None:
        """Returns the latest epoch in the control topic, or None if the log has not been created."""
        epochs: dict[int, Epoch] = {}
        events, _ = self.read_control(0)
        for event in events:
            if event["type"] == EPOCH_OPENED:
                # If two processes opened the same epoch, the first one counts.
                epochs.setdefault(event["data"]["number"], Epoch(**event["data"]))
        return epochs[max(epochs)] if epochs else None

    def require_epoch(self) -> Epoch:
        """Returns the latest epoch. Raises `Halted` if the log has not been created."""
        if epoch := self.epoch():
            return epoch
        raise Halted(f"there is no log named {self.topic}; run `treemem migrate` to create it")

    def end_offset(self, partition: int) -> int:
        """Returns the offset that a partition's next record will get."""
        return self.end_offsets(range(partition, partition + 1))[0]

    def scan(self, epoch: Epoch, partition: int, start: int, end: int) -> Iterator[Record]:
        """Yields every record from `start` up to `end`, reading one batch at a time."""
        while start < end:
            records, start = self.read(epoch, partition, start, end)
            yield from records

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        """Yields the records from `start` up to `end` that have this key, which are those of one space."""
        return (record for record in self.scan(epoch, partition, start, end) if record.key == key)

    def scan_earlier_epochs(self, epoch: Epoch, partition: int, key: bytes | None = None) -> Iterator[Record]:
        """Yields a partition's records from all epochs before this one, or only those with `key`.

        Only an archive has such records, so a reader without one raises `Halted` if there are earlier epochs.
        """
        if epoch.number > 1:
            raise Halted("the log began before this topic did, in an archive; set TREEMEM_ARCHIVE")
        return iter(())
