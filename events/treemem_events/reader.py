"""Defines how the log is read by offset, whether it is kept in Kafka or in SQLite."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import reduce
from typing import Any, NamedTuple, Protocol

from treemem_events.codec import DeadLetter, Record, decode
from treemem_events.control import Control, ControlState
from treemem_events.encryption.keyring import Keyring
from treemem_events.encryption.sealing import parse_sealed
from treemem_events.epochs import Epoch, TopicHistory
from treemem_events.routing import partition_of
from treemem_schemas.errors import Halted
from treemem_schemas.events import Entry

# A read ends its batch as soon as it reaches either of these sizes.
BATCH_RECORDS = 2000
BATCH_BYTES = 8 * 1024 * 1024


class Trimmed(Halted):
    """Raised when the requested records have been deleted from the live log."""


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

    def __init__(self, topic: str, control: Control, keyring: Keyring | None) -> None:
        self.topic = topic
        self.control = control
        self.keyring = keyring or Keyring()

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
        return reduce(ControlState.after, self.read_control(0)[0], ControlState()).epoch

    def require_epoch(self) -> Epoch:
        """Returns the latest epoch. Raises `Halted` if the log has not been created."""
        if epoch := self.epoch():
            return epoch
        raise Halted(f"there is no log named {self.topic}; run `treemem migrate` to create it")

    def end_offset(self, partition: int) -> int:
        """Returns the offset that a partition's next record will get."""
        return self.end_offsets(range(partition, partition + 1))[0]

    def history(self, epoch: Epoch) -> TopicHistory:
        """Returns the topic's growths, at least up to the one that began this epoch."""
        state = self.control.state()
        if not state.epoch or state.epoch.number < epoch.number:
            state = self.control.state(max_age=0)
        return state.history

    def epoch_ends(self, epoch: Epoch) -> list[int]:
        """Returns how far an epoch reaches on each of its partitions, which is their end until it is over."""
        ends = self.end_offsets(range(epoch.partitions))
        growth = self.control.settled().history.growth_after(epoch)
        return list(map(min, ends, growth.ends)) if growth else ends

    def decode(self, record: Record, partition_count: int) -> Entry | DeadLetter | None:
        """Opens a record if it is sealed, and decodes it. Returns None if its key has since been destroyed.

        A record that no key of this log opens is decoded as it is, and the fold parks its space. Raises
        `Halted` if the log has the key and this process lacks it.
        """
        if sealed := parse_sealed(record.value):
            state = self.control.state()
            if sealed.key_id not in state.destroyed_keys and not state.has_key(sealed.key_id):
                state = self.control.state(max_age=0)  # the key may have been created a moment ago
            if destroyed_at := state.destroyed_keys.get(sealed.key_id):
                if record.time <= destroyed_at:
                    return None
                record = record._replace(dead_letter_reason="it is sealed with a key that had been destroyed")
            elif key := self.keyring.opening_key(sealed.key_id, state):
                record = record._replace(
                    value=key.decrypt(sealed.ciphertext, record.key or b"") or record.value
                )
        return decode(record, partition_count)

    def entries(self, epoch: Epoch, records: Iterable[Record]) -> Iterator[Entry]:
        """Yields the events among an epoch's records, and passes over the rest."""
        decoded = (self.decode(record, epoch.partitions) for record in records)
        return (entry for entry in decoded if isinstance(entry, Entry))

    def scan(self, epoch: Epoch, partition: int, start: int, end: int) -> Iterator[Record]:
        """Yields every record from `start` up to `end`, reading one batch at a time."""
        while start < end:
            records, start = self.read(epoch, partition, start, end)
            yield from records

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        """Yields the records from `start` up to `end` that have this key, which are those of one space."""
        return (record for record in self.scan(epoch, partition, start, end) if record.key == key)

    def earlier_epochs(self, epoch: Epoch) -> list[Epoch]:
        """Returns every epoch before this one, oldest first. Raises `Halted` if one cannot be read."""
        earlier = self.history(epoch).epochs_before(epoch) if epoch.number > 1 else []
        if len(earlier) != epoch.number - 1:
            raise Halted("the log began before this topic did, in an archive; set TREEMEM_ARCHIVE")
        return earlier

    def scan_ended(self, epoch: Epoch, partition: int, key: bytes | None) -> Iterator[Record]:
        """Yields all records of a partition in an epoch that has ended, or only those with `key`."""
        end = self.control.state().history.end(epoch, partition) or 0
        return (
            self.scan(epoch, partition, 0, end)
            if key is None
            else self.scan_key(epoch, partition, key, 0, end)
        )

    def earlier_entries(
        self, epoch: Epoch, partitions: Collection[int], key: bytes | None = None
    ) -> Iterator[Entry]:
        """Yields what earlier epochs hold of the spaces that are now on some partitions, or of one space."""
        for earlier in self.earlier_epochs(epoch):
            if key is None:
                sources = {
                    source for one in partitions for source in earlier.partitions_sharing_spaces(epoch, one)
                }
            else:
                sources = {partition_of(key, earlier.partitions)}
            for source in sources:
                records = self.scan_ended(earlier, source, key)
                wanted = (
                    one for one in records if partition_of(one.key or b"", epoch.partitions) in partitions
                )
                yield from self.entries(earlier, wanted)
