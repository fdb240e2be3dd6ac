"""Reads the log by offset. Consumer groups hold no state."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import orjson
from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from treemem_events.clients import TIMEOUT, open_consumer, translated
from treemem_events.codec import Record
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import Halted, Unavailable
from treemem_schemas.position import Position

EPOCH_OPENED = "treemem.epoch_opened.v1"
BATCH_RECORDS = 2000
BATCH_BYTES = 8 * 1024 * 1024
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)


class Trimmed(Halted):
    """Kafka no longer has these records."""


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


class LogReader:
    """Safe to share between threads: each call borrows a consumer of its own."""

    def __init__(self, settings: KafkaSettings, timeout: float = TIMEOUT) -> None:
        self.settings = settings
        self.timeout = timeout
        self._idle: list[Any] = []
        self._lock = threading.Lock()

    def epoch(self) -> Epoch | None:
        """The latest epoch that the control topic records."""
        found: dict[int, Epoch] = {}
        for event in self.control(0)[0]:
            if event["type"] == EPOCH_OPENED:
                found.setdefault(event["data"]["number"], Epoch(**event["data"]))
        return found[max(found)] if found else None

    def control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        """The control topic's events from an offset, or from its start if it was made anew; and its end."""
        control, events = TopicPartition(self.settings.control_topic, 0), []
        with self._consumer() as consumer:
            if not consumer.partitions_for_topic(control.topic):
                return [], 0
            end = self._ends(consumer, [control])[0]
            offset = offset if offset <= end else 0
            while offset < end:
                records, offset = self._fetch(consumer, control, offset, end, BATCH_RECORDS)
                events += [orjson.loads(record.value) for record in records]
        return events, end

    def require_epoch(self) -> Epoch:
        if epoch := self.epoch():
            return epoch
        raise Halted(f"Kafka has no log named {self.settings.topic}; run `treemem migrate` to create it")

    def ends(self, partitions: range) -> list[int]:
        """The offset that each partition will give its next record."""
        with self._consumer() as consumer:
            return self._ends(consumer, [TopicPartition(self.settings.topic, p) for p in partitions])

    def end(self, partition: int) -> int:
        return self.ends(range(partition, partition + 1))[0]

    def start(self, partition: int) -> int:
        """The first offset that Kafka still has."""
        wanted = TopicPartition(self.settings.topic, partition)
        with self._consumer() as consumer:
            return int(consumer.beginning_offsets([wanted], timeout_ms=self.timeout * 1000)[wanted])

    def first_since(self, partition: int, moment: datetime) -> int:
        """The offset of the first record appended at or after a time, or else the end."""
        wanted, end = TopicPartition(self.settings.topic, partition), self.end(partition)
        with self._consumer() as consumer:
            asked = {wanted: max(0, int(moment.timestamp() * 1000))}
            found = consumer.offsets_for_times(asked, timeout_ms=self.timeout * 1000)[wanted]
        return min(int(found.offset), end) if found and found.offset >= 0 else end

    def read(self, epoch: Epoch, partition: int, start: int, end: int, most: int = BATCH_RECORDS) -> Batch:
        """The first batch of the records from `start` up to `end`, which must not be past the log's end."""
        with self._consumer() as consumer:
            raw, offset = self._fetch(
                consumer, TopicPartition(self.settings.topic, partition), start, end, most
            )
        records = [
            Record(
                Position.of(epoch.number, partition, record.offset),
                _UNIX + timedelta(milliseconds=record.timestamp),
                record.key,
                record.value,
            )
            for record in raw
        ]
        return Batch(records, offset)

    def scan(self, epoch: Epoch, partition: int, start: int, end: int) -> Iterator[Record]:
        while start < end:
            records, start = self.read(epoch, partition, start, end)
            yield from records

    def scan_key(self, epoch: Epoch, partition: int, key: bytes, start: int, end: int) -> Iterator[Record]:
        return (record for record in self.scan(epoch, partition, start, end) if record.key == key)

    def before(self, epoch: Epoch, partition: int, key: bytes | None = None) -> Iterator[Record]:
        """The records of earlier epochs, which only an archive has."""
        if epoch.number > 1:
            raise Halted("the log began before this topic did, in an archive; set TREEMEM_ARCHIVE")
        return iter(())

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for consumer in idle:
            consumer.close()

    def _ends(self, consumer: Any, partitions: list[Any]) -> list[int]:
        ends = consumer.end_offsets(partitions, timeout_ms=self.timeout * 1000)
        return [ends[partition] for partition in partitions]

    def _fetch(self, consumer: Any, partition: Any, start: int, end: int, most: int) -> tuple[list[Any], int]:
        consumer.assign([partition])
        consumer.seek(partition, start)
        records: list[Any] = []
        offset, size, deadline = start, 0, time.monotonic() + self.timeout
        while offset < end and len(records) < most and size < BATCH_BYTES:
            if time.monotonic() > deadline:
                raise Unavailable(f"Kafka at {self.settings.servers} sent no records in {self.timeout:g} s")
            try:
                polled = consumer.poll(50, max_records=most - len(records)).get(partition, [])
            except OffsetOutOfRangeError:
                raise Trimmed(
                    f"offset {offset} of partition {partition.partition} is no longer in Kafka: "
                    f"records of {partition.topic} were deleted"
                ) from None
            records += [record for record in polled if record.offset < end]
            size += sum(record.serialized_value_size for record in polled)
            offset = consumer.position(partition)
        return records, min(offset, end)

    @contextmanager
    def _consumer(self) -> Iterator[Any]:
        with translated(self.settings):
            with self._lock:
                consumer = self._idle.pop() if self._idle else None
            consumer = consumer or open_consumer(self.settings, self.timeout)
            try:
                yield consumer
            except BaseException:
                consumer.close()
                raise
            with self._lock:
                self._idle.append(consumer)
