"""Reads Kafka by offset. Consumer groups hold no state."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from typing import Any

import orjson
from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError, OffsetOutOfRangeError

from treemem_events.codec import Record
from treemem_events.kafka.clients import TIMEOUT, open_consumer, translated
from treemem_events.kafka.watcher import KafkaWatcher
from treemem_events.reader import (
    BATCH_BYTES,
    BATCH_RECORDS,
    Batch,
    Epoch,
    LogReader,
    Trimmed,
    Watcher,
    time_of,
)
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import Unavailable
from treemem_schemas.position import Position

_FIRST_TRY_SECONDS = 0.25
# A fetch that the broker still holds delays the next one, so it must not hold it for long.
_TAIL_WAIT_MS, _MOMENT_MS = 20, 2


class KafkaReader(LogReader):
    """Safe to share between threads: each call borrows a consumer of its own."""

    def __init__(self, settings: KafkaSettings, timeout: float = TIMEOUT) -> None:
        self.settings, self.topic = settings, settings.topic
        self.timeout = timeout
        self._idle: dict[int, list[Any]] = defaultdict(list)
        self._lock = threading.Lock()

    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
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

    def end_offsets(self, partitions: range) -> list[int]:
        with self._consumer() as consumer:
            return self._ends(consumer, [TopicPartition(self.settings.topic, p) for p in partitions])

    def start_offset(self, partition: int) -> int:
        wanted = TopicPartition(self.settings.topic, partition)
        with self._consumer() as consumer:
            return int(self._offsets(consumer, consumer.beginning_offsets, [wanted])[wanted])

    def first_offset_since(self, partition: int, moment: datetime) -> int:
        wanted, end = TopicPartition(self.settings.topic, partition), self.end_offset(partition)
        with self._consumer() as consumer:
            asked = {wanted: max(0, int(moment.timestamp() * 1000))}
            found = self._offsets(consumer, consumer.offsets_for_times, asked)[wanted]
        return min(int(found.offset), end) if found and found.offset >= 0 else end

    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        with self._consumer() as consumer:
            raw, offset = self._fetch(
                consumer, TopicPartition(self.settings.topic, partition), start, end, limit
            )
        return Batch(_records(epoch, raw), offset)

    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        wanted = {TopicPartition(self.topic, partition): start for partition, start in starts.items()}
        with self._consumer(_TAIL_WAIT_MS) as consumer:
            if assigning := consumer.assignment() != wanted.keys():
                consumer.assign(wanted)
            for partition, start in wanted.items():
                if assigning or consumer.position(partition) != start:
                    consumer.seek(partition, start)
            try:
                # What was fetched ahead is old by now, so the fetch that follows it gets a moment too.
                ahead = consumer.poll(0, BATCH_RECORDS)
                polled = consumer.poll(_MOMENT_MS if ahead else timeout * 1000, BATCH_RECORDS)
            except OffsetOutOfRangeError:
                raise Trimmed(f"records of {self.topic} were deleted") from None
            return {
                one.partition: Batch(_records(epoch, [*ahead.get(one, ()), *polled.get(one, ())]), reached)
                for one, start in wanted.items()
                if (reached := consumer.position(one)) != start
            }

    def watch(self, ends: list[int]) -> Watcher:
        return KafkaWatcher(self.settings, ends)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, defaultdict(list)
        for consumer in chain(*idle.values()):
            consumer.close()

    def _ends(self, consumer: Any, partitions: list[Any]) -> list[int]:
        ends = self._offsets(consumer, consumer.end_offsets, partitions)
        return [ends[partition] for partition in partitions]

    def _offsets(self, consumer: Any, ask: Callable[..., Any], partitions: Any) -> Any:
        """Told that a leader has moved, kafka-python asks the old one again until its time is up."""
        deadline, seconds = time.monotonic() + self.timeout, _FIRST_TRY_SECONDS
        while (left := deadline - time.monotonic()) > 2 * seconds:
            with suppress(KafkaTimeoutError):
                return ask(partitions, timeout_ms=seconds * 1000)
            consumer._cluster.request_update()
            seconds *= 2
        return ask(partitions, timeout_ms=max(left, _FIRST_TRY_SECONDS) * 1000)

    def _fetch(
        self, consumer: Any, partition: Any, start: int, end: int, limit: int
    ) -> tuple[list[Any], int]:
        consumer.assign([partition])
        consumer.seek(partition, start)
        records: list[Any] = []
        offset, size, deadline = start, 0, time.monotonic() + self.timeout
        while offset < end and len(records) < limit and size < BATCH_BYTES:
            if time.monotonic() > deadline:
                raise Unavailable(f"Kafka at {self.settings.servers} sent no records in {self.timeout:g} s")
            try:
                polled = consumer.poll(50, max_records=limit - len(records)).get(partition, [])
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
    def _consumer(self, wait_ms: int = 0) -> Iterator[Any]:
        with translated(self.settings):
            with self._lock:
                consumer = self._idle[wait_ms].pop() if self._idle[wait_ms] else None
            consumer = consumer or open_consumer(self.settings, self.timeout, wait_ms=wait_ms)
            try:
                yield consumer
            except BaseException:
                consumer.close()
                raise
            with self._lock:
                self._idle[wait_ms].append(consumer)


def _records(epoch: Epoch, raw: list[Any]) -> list[Record]:
    return [
        Record(Position.of(epoch.number, r.partition, r.offset), time_of(r.timestamp), r.key, r.value)
        for r in raw
    ]
