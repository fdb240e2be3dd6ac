"""Reads the log from Kafka. Callers say which offsets they want, so no consumer group stores any state."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import chain
from typing import Any

import orjson
from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaTimeoutError, OffsetOutOfRangeError, TopicAuthorizationFailedError

from treemem_events.codec import Record, time_from_milliseconds
from treemem_events.control import Control
from treemem_events.encryption.keyring import Keyring
from treemem_events.epochs import Epoch
from treemem_events.kafka.clients import TIMEOUT_SECONDS, client_options, open_consumer
from treemem_events.kafka.content_modes import binary_mode_starts, is_binary, to_structured
from treemem_events.kafka.errors import Acl, translate_errors
from treemem_events.kafka.internals import refresh_metadata, unauthorized_topics
from treemem_events.kafka.watcher import KafkaWatcher
from treemem_events.reader import BATCH_BYTES, BATCH_RECORDS, Batch, LogReader, Trimmed, Watcher
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import Unavailable
from treemem_schemas.position import Position

# These mark a record that only makes Kafka start a new file, and that readers pass over.
FILLER_HEADERS = [("treemem-filler", b"1")]
_FIRST_ATTEMPT_SECONDS = 0.25
_UNKNOWN_LEADER_PAUSE_SECONDS = 0.05
# A fetch that is still waiting at the broker delays the next one, so `tail` keeps that wait short.
_TAIL_FETCH_WAIT_MS = 20
_TAIL_TOP_UP_MS = 2  # for each prefetched record


class KafkaReader(LogReader):
    """Implements `LogReader` on Kafka. Each call borrows a consumer from a pool, so threads can share it."""

    def __init__(
        self,
        settings: KafkaSettings,
        timeout: float = TIMEOUT_SECONDS,
        isolation_level: str = "read_committed",
        keyring: Keyring | None = None,
    ) -> None:
        super().__init__(settings.topic, Control(self.read_control, timeout), keyring)
        self.settings = settings
        self.timeout = timeout
        self._idle_consumers: dict[int, list[Any]] = defaultdict(list)  # by their `fetch_wait_ms`
        self._pool_lock = threading.Lock()
        self._binary_mode_starts: dict[Epoch, list[int]] = {}
        self._isolation_level = isolation_level
        is_committed = isolation_level == "read_committed"
        self._uncommitted = KafkaReader(settings, timeout, "read_uncommitted") if is_committed else None

    @property
    def uncommitted(self) -> LogReader:
        return self._uncommitted or self

    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        control, events = TopicPartition(self.settings.control_topic, 0), []
        with self._consumer(topic=control.topic) as consumer:
            if not consumer.partitions_for_topic(control.topic):
                self._raise_if_hidden(control.topic)
                return [], 0
            end = self._query_offsets(consumer, consumer.end_offsets, [control])[control]
            offset = offset if offset <= end else 0
            while offset < end:
                records, offset = self._fetch(consumer, control, offset, end, BATCH_RECORDS)
                events += [orjson.loads(record.value) for record in records]
        return events, end

    def end_offsets(self, partitions: range) -> list[int]:
        targets = [TopicPartition(self.topic, partition) for partition in partitions]
        with self._consumer() as consumer:
            ends = self._query_offsets(consumer, consumer.end_offsets, targets)
        return [ends[target] for target in targets]

    def start_offset(self, partition: int) -> int:
        target = TopicPartition(self.topic, partition)
        with self._consumer() as consumer:
            return int(self._query_offsets(consumer, consumer.beginning_offsets, [target])[target])

    def first_offset_since(self, partition: int, moment: datetime) -> int:
        target, end = TopicPartition(self.topic, partition), self.end_offset(partition)
        with self._consumer() as consumer:
            timestamps = {target: max(0, int(moment.timestamp() * 1000))}
            first = self._query_offsets(consumer, consumer.offsets_for_times, timestamps)[target]
        return min(int(first.offset), end) if first and first.offset >= 0 else end

    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        target = TopicPartition(self.topic, partition)
        if (first := max(start, self.history(epoch).start(epoch, partition))) >= end:
            return Batch([], end)
        with self._consumer() as consumer:
            fetched, next_offset = self._fetch(consumer, target, first, end, limit)
        if (batch := self._to_batch(epoch, partition, fetched, next_offset)).next_offset <= start:
            raise Unavailable("the log has just been repartitioned; try again")
        return batch

    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        targets = {TopicPartition(self.topic, partition): start for partition, start in starts.items()}
        with self._consumer(_TAIL_FETCH_WAIT_MS) as consumer:
            reassign = consumer.assignment() != targets.keys()
            if reassign:
                consumer.assign(targets)
            for target, start in targets.items():
                if reassign or consumer.position(target) != start:
                    consumer.seek(target, start)
            try:
                # Records that were prefetched during the last call are old by now, so wait briefly for more.
                # The more there are, the likelier it is that newer ones are on their way.
                prefetched = consumer.poll(0, BATCH_RECORDS)
                top_up_ms = min(_TAIL_TOP_UP_MS * sum(map(len, prefetched.values())), _TAIL_FETCH_WAIT_MS)
                fresh = consumer.poll(top_up_ms or timeout * 1000, BATCH_RECORDS)
            except OffsetOutOfRangeError:
                raise Trimmed(f"records of {self.topic} were deleted") from None
            next_offsets = {target: consumer.position(target) for target in targets}
        batches = {}
        for target, start in targets.items():
            if next_offsets[target] != start:
                fetched = [*prefetched.get(target, ()), *fresh.get(target, ())]
                batch = self._to_batch(epoch, target.partition, fetched, next_offsets[target])
                if batch.next_offset > start:
                    batches[target.partition] = batch
        return batches

    def watch(self, end_offsets: list[int]) -> Watcher:
        return KafkaWatcher(self.settings, end_offsets)

    def close(self) -> None:
        with self._pool_lock:
            idle, self._idle_consumers = self._idle_consumers, defaultdict(list)
        for consumer in chain(*idle.values()):
            consumer.close()
        if self._uncommitted:
            self._uncommitted.close()

    def _raise_if_hidden(self, topic: str) -> None:
        """Asks for an unlisted topic by name, since Kafka does not list those that the user may not see."""
        with closing(KafkaAdminClient(**client_options(self.settings, self.timeout))) as admin:
            (description,) = admin.describe_topics([topic])
        if description["error_code"] == TopicAuthorizationFailedError.errno:
            raise TopicAuthorizationFailedError(topic)

    def _to_batch(self, epoch: Epoch, partition: int, fetched: list[Any], next_offset: int) -> Batch:
        """Returns the fetched records that belong to an epoch, as a batch that stops at the epoch's end."""
        history = self.control.settled().history  # asked for after the fetch, so it covers these records
        own = [raw for raw in fetched if raw.key is not None or raw.headers != FILLER_HEADERS]
        if history.growths:
            own = [raw for raw in own if history.includes(epoch, partition, raw.offset, raw.key)]
        end = history.end(epoch, partition)
        return Batch(self._to_records(epoch, own), next_offset if end is None else min(next_offset, end))

    def _to_records(self, epoch: Epoch, fetched: list[Any]) -> list[Record]:
        """Converts kafka-python's records into treemem's."""
        records = []
        starts = self._binary_mode_starts.get(epoch)
        binary_offsets = {raw.offset for raw in fetched if raw.headers and is_binary(raw.headers)}
        if binary_offsets and not starts and (starts := binary_mode_starts(self.read_control(0)[0], epoch)):
            self._binary_mode_starts[epoch] = starts
        for raw in fetched:
            position = Position.of(epoch.number, raw.partition, raw.offset)
            record = Record(position, time_from_milliseconds(raw.timestamp), raw.key, raw.value)
            if raw.offset in binary_offsets and starts and raw.offset >= starts[raw.partition]:
                record = to_structured(record, raw.headers)
            records.append(record)
        return records

    def _query_offsets(self, consumer: Any, query: Callable[..., Any], targets: Any) -> Any:
        """Calls one of a consumer's offset look-ups, in attempts that double in length until the timeout.

        When a partition's leader has moved, kafka-python keeps asking the old one until its time is up.
        It raises `KeyError` if it knows the leaders of only some partitions. So the leaders are looked up
        again after each attempt that fails.
        """
        deadline = time.monotonic() + self.timeout
        attempt_seconds = _FIRST_ATTEMPT_SECONDS
        while (remaining := deadline - time.monotonic()) > 0:
            try:
                return query(
                    targets, timeout_ms=max(min(attempt_seconds, remaining), _FIRST_ATTEMPT_SECONDS) * 1000
                )
            except KeyError:
                time.sleep(_UNKNOWN_LEADER_PAUSE_SECONDS)
            except KafkaTimeoutError:
                attempt_seconds *= 2
            if hidden := unauthorized_topics(consumer) & {target.topic for target in targets}:
                raise TopicAuthorizationFailedError(hidden)
            refresh_metadata(consumer)
        raise KafkaTimeoutError(f"no leader gave its offsets in {self.timeout:g} s")

    def _fetch(self, consumer: Any, target: Any, start: int, end: int, limit: int) -> tuple[list[Any], int]:
        """Returns one batch of kafka-python's records from the partition `target`, and the next offset."""
        consumer.assign([target])
        consumer.seek(target, start)
        records: list[Any] = []
        offset, batch_bytes = start, 0
        deadline = time.monotonic() + self.timeout
        while offset < end and len(records) < limit and batch_bytes < BATCH_BYTES:
            if time.monotonic() > deadline:
                raise Unavailable(f"Kafka at {self.settings.servers} sent no records in {self.timeout:g} s")
            try:
                polled = consumer.poll(timeout_ms=50, max_records=limit - len(records)).get(target, [])
            except OffsetOutOfRangeError:
                raise Trimmed(
                    f"offset {offset} of partition {target.partition} is no longer in Kafka: "
                    f"records of {target.topic} were deleted"
                ) from None
            records += [record for record in polled if record.offset < end]
            batch_bytes += sum(record.serialized_value_size for record in polled)
            offset = consumer.position(target)
        return records, min(offset, end)

    @contextmanager
    def _consumer(self, fetch_wait_ms: int = 0, topic: str | None = None) -> Iterator[Any]:
        """Lends a consumer from the pool, to read `topic` or else the main one.

        After any error the consumer is closed instead of being reused.
        """
        with translate_errors(self.settings, Acl("READ", topic or self.topic)):
            with self._pool_lock:
                idle = self._idle_consumers[fetch_wait_ms]
                consumer = idle.pop() if idle else None
            consumer = consumer or open_consumer(
                self.settings, self.timeout, fetch_wait_ms, self._isolation_level
            )
            try:
                yield consumer
            except BaseException:
                consumer.close()
                raise
            with self._pool_lock:
                self._idle_consumers[fetch_wait_ms].append(consumer)
