"""Appends to the log. It needs nothing but Kafka."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from treemem_events.codec import Message
from treemem_events.kafka.clients import TIMEOUT, options, translate, translated
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics
from treemem_events.reader import Epoch
from treemem_events.routing import partition_of
from treemem_events.settings import KafkaSettings
from treemem_events.writer import LogWriter
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.position import Position

BUFFER_BYTES = 32 * 1024 * 1024
_NEVER_MS = 2**31 - 1


class KafkaWriter(LogWriter):
    """Thread-safe. It connects on first use, and afresh after a failure.

    Left to itself, the producer would give up on an old record and still deliver newer ones, and a retry
    would then put them out of order. So it never gives up, and the writer ends it with all that it holds.
    """

    def __init__(
        self, settings: KafkaSettings, timeout: float = TIMEOUT, buffer_bytes: int = BUFFER_BYTES
    ) -> None:
        self._settings = settings
        self._timeout = min(timeout, TIMEOUT)
        self._buffer = buffer_bytes
        self._unacknowledged = 0
        self._pending: dict[Future[list[Position]], _Delivery] = {}
        self._alarm: threading.Timer | None = None
        self._room = threading.Condition()
        self._connecting = threading.Lock()
        self._link: tuple[Any, Epoch] | None = None
        self._failed: Any = None

    @property
    def connected(self) -> bool:
        return bool((link := self._link) and link[0] is not self._failed)

    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        """Queues messages in order. Blocks while the buffer is full: the producer's own has no bound."""
        producer, epoch = self._connect()
        delivery, topic = _Delivery(producer, epoch, messages, self._settings), self._settings.topic
        self._reserve(delivery)
        delivery.future.add_done_callback(self._finished)
        runs: dict[int, list[int]] = defaultdict(list)
        for index, message in enumerate(messages):
            runs[partition_of(message.key, epoch.partitions)].append(index)
        try:
            # Partition by partition, so that the broker gets few batches, each of which it has to sync.
            for partition, run in runs.items():
                if delivery.future.done():
                    break
                sent = [
                    producer.send(topic, messages[i].value, messages[i].key, None, partition) for i in run
                ]
                delivery.await_run(run, sent)
        except (KafkaError, ValueError) as error:
            delivery.refused(error)
        return delivery.future

    def close(self) -> None:
        with self._connecting:
            self._disconnect(self._timeout)
        with self._room:
            if self._alarm and not self._pending:
                self._alarm.cancel()
                self._alarm = None

    def _connect(self) -> tuple[Any, Epoch]:
        if not self._connecting.acquire(timeout=self._timeout):
            raise Unavailable(f"Kafka at {self._settings.servers} does not answer")
        try:
            if self._link and self._link[0] is self._failed:
                self._disconnect(0)
            self._link = self._link or self._open()
            return self._link
        finally:
            self._connecting.release()

    def _open(self) -> tuple[Any, Epoch]:
        with (
            closing(KafkaReader(self._settings, self._timeout)) as reader,
            closing(KafkaTopics(reader)) as topics,
        ):
            topics.check(epoch := reader.require_epoch())
        milliseconds = int(self._timeout * 1000)
        with translated(self._settings):
            producer = KafkaProducer(
                **options(self._settings, self._timeout) | {"request_timeout_ms": milliseconds * 3 // 4},
                acks="all",
                enable_idempotence=True,
                allow_auto_create_topics=False,
                compression_type="lz4",
                batch_size=128 * 1024,
                max_request_size=2**30,
                max_block_ms=milliseconds,
                delivery_timeout_ms=_NEVER_MS,
                metrics_enabled=False,
            )
        return producer, epoch

    def _disconnect(self, timeout: float) -> None:
        link, self._link = self._link, None
        if link:
            _end(link[0], timeout)

    def _reserve(self, delivery: "_Delivery") -> None:
        def fits() -> bool:
            return not self._unacknowledged or self._unacknowledged + delivery.size <= self._buffer

        with self._room:
            if not self._room.wait_for(fits, self._timeout):
                raise Unavailable(f"Kafka is behind: {self._unacknowledged} bytes await its acknowledgement")
            self._unacknowledged += delivery.size
            delivery.due = time.monotonic() + self._timeout
            self._pending[delivery.future] = delivery
            self._set_alarm()

    def _set_alarm(self) -> None:
        """Call with `_room` held."""
        if self._pending and not self._alarm:
            oldest = next(iter(self._pending.values()))
            self._alarm = threading.Timer(oldest.due - time.monotonic(), self._expire)
            self._alarm.daemon = True
            self._alarm.start()

    def _expire(self) -> None:
        with self._room:
            now = time.monotonic()
            stuck = {delivery.producer for delivery in self._pending.values() if delivery.due <= now}
            doomed = [delivery for delivery in self._pending.values() if delivery.producer in stuck]
        cause = f"Kafka at {self._settings.servers} acknowledged nothing in {self._timeout:g} s"
        for delivery in doomed:
            delivery.fail(Unavailable(cause))
        for producer in stuck:
            _end(producer, 0)
        with self._room:
            self._alarm = None
            self._set_alarm()

    def _finished(self, future: Future[list[Position]]) -> None:
        with self._room:
            delivery = self._pending.pop(future)
            if future.exception() and (link := self._link) and link[0] is delivery.producer:
                self._failed = delivery.producer
            self._unacknowledged -= delivery.size
            self._room.notify_all()


def _end(producer: Any, timeout: float) -> None:
    """Whatever is still unsent after the timeout fails through its own future."""
    try:
        producer.close(timeout)
    except KafkaError:  # its flush timed out, after which `close` leaves it running
        producer._sender.force_close()


class _Delivery:
    """Joins the acknowledgements of several records into one future that a caller cannot cancel."""

    def __init__(
        self, producer: Any, epoch: Epoch, messages: Sequence[Message], settings: KafkaSettings
    ) -> None:
        self.producer, self._settings = producer, settings
        self.due = 0.0
        self.size = sum(len(message.value) for message in messages)
        self.future: Future[list[Position]] = Future()
        self.future.set_running_or_notify_cancel()
        self._epoch = epoch.number
        self._count = len(messages)
        self._positions: dict[int, Position] = {}
        self._lock = threading.Lock()
        if not messages:
            self.future.set_result([])

    def await_run(self, indexes: list[int], sent: list[Any]) -> None:
        """Of one partition's records, the last is as a rule the last to be answered."""
        if waiting := next((one for one in reversed(sent) if not one.is_done), None):
            waiting.add_both(lambda _: self.await_run(indexes, sent))
            return
        if error := next((one.exception for one in sent if one.exception), None):
            self.refused(error)
            return
        with self._lock:
            for index, one in zip(indexes, sent, strict=True):
                self._positions[index] = Position.of(self._epoch, one.value.partition, one.value.offset)
            if len(self._positions) == self._count and not self.future.done():
                self.future.set_result([self._positions[i] for i in range(self._count)])

    def refused(self, error: BaseException) -> None:
        self.fail(translate(error, self._settings))

    def fail(self, error: TreememError) -> None:
        with self._lock:
            if not self.future.done():
                self.future.set_exception(error)
