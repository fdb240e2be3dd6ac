"""Appends to the log. It needs nothing but Kafka."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from treemem_events.clients import TIMEOUT, options, translate, translated
from treemem_events.codec import Message, partition_of
from treemem_events.reader import Epoch, LogReader
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.position import Position

BUFFER_BYTES = 32 * 1024 * 1024


class LogWriter:
    """Thread-safe. It connects on first use, and afresh after a failure."""

    def __init__(self, settings: KafkaSettings, timeout: float = TIMEOUT, buffer: int = BUFFER_BYTES) -> None:
        self._settings = settings
        self._timeout = min(timeout, TIMEOUT)
        self._buffer = buffer
        self._unacknowledged = 0
        self._room = threading.Condition()
        self._connecting = threading.Lock()
        self._link: tuple[Any, Epoch] | None = None
        self._failed: Any = None

    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        """Queues messages in order. Blocks while the buffer is full: the producer's own has no bound."""
        producer, epoch = self._connect()
        size = sum(len(message.value) for message in messages)
        self._reserve(size)
        delivery = _Delivery(epoch, len(messages))
        delivery.future.add_done_callback(partial(self._finished, producer, size))
        try:
            for index, (key, value) in enumerate(messages):
                sent = producer.send(
                    self._settings.topic, value, key, partition=partition_of(key, epoch.partitions)
                )
                sent.add_callback(delivery.acknowledged, index)
                sent.add_errback(lambda error: delivery.fail(translate(error, self._settings)))
        except (KafkaError, ValueError) as error:
            delivery.fail(translate(error, self._settings))
        return delivery.future

    def append(self, messages: Sequence[Message]) -> list[Position]:
        return self.send(messages).result()

    def close(self) -> None:
        with self._connecting:
            self._disconnect(self._timeout)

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
        with closing(LogReader(self._settings, self._timeout)) as reader:
            epoch = reader.require_epoch()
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
                delivery_timeout_ms=milliseconds,
                metrics_enabled=False,
            )
        return producer, epoch

    def _disconnect(self, timeout: float) -> None:
        link, self._link = self._link, None
        if link:
            with suppress(KafkaError):  # whatever is still unsent fails through its own future
                link[0].close(timeout)

    def _reserve(self, size: int) -> None:
        def fits() -> bool:
            return not self._unacknowledged or self._unacknowledged + size <= self._buffer

        with self._room:
            if not self._room.wait_for(fits, self._timeout):
                raise Unavailable(f"Kafka is behind: {self._unacknowledged} bytes await its acknowledgement")
            self._unacknowledged += size

    def _finished(self, producer: Any, size: int, future: Future[list[Position]]) -> None:
        if future.exception():
            self._failed = producer
        with self._room:
            self._unacknowledged -= size
            self._room.notify_all()


class _Delivery:
    """Joins the acknowledgements of several records into one future that a caller cannot cancel."""

    def __init__(self, epoch: Epoch, count: int) -> None:
        self.future: Future[list[Position]] = Future()
        self.future.set_running_or_notify_cancel()
        self._epoch = epoch.number
        self._count = count
        self._positions: dict[int, Position] = {}
        self._lock = threading.Lock()
        if not count:
            self.future.set_result([])

    def acknowledged(self, index: int, record: Any) -> None:
        with self._lock:
            self._positions[index] = Position.of(self._epoch, record.partition, record.offset)
            if len(self._positions) == self._count and not self.future.done():
                self.future.set_result([self._positions[i] for i in range(self._count)])

    def fail(self, error: TreememError) -> None:
        with self._lock:
            if not self.future.done():
                self.future.set_exception(error)
