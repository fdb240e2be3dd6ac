"""Appends to the log in Kafka. Writing needs no other server."""

import os
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from kafka import KafkaProducer
from kafka.errors import KafkaError

from treemem_events.codec import Message
from treemem_events.control import LEASE_SECONDS
from treemem_events.encryption.sealing import GivenKey, SealingKeys, seal_all
from treemem_events.epochs import Epoch
from treemem_events.kafka.clients import TIMEOUT_SECONDS, client_options
from treemem_events.kafka.content_modes import STRUCTURED_HEADERS
from treemem_events.kafka.delivery import Delivery
from treemem_events.kafka.errors import Acl, translate_errors
from treemem_events.kafka.internals import force_close, when_answered
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics
from treemem_events.routing import partition_of
from treemem_events.settings import KafkaSettings
from treemem_events.writer import LogWriter
from treemem_schemas.errors import InvalidInput, Unavailable
from treemem_schemas.position import Position

BUFFER_BYTES = 32 * 1024 * 1024
_NO_TIMEOUT_MS = 2**31 - 1
# A request with one record is at most this much larger than the record's key and value.
_REQUEST_OVERHEAD_BYTES = 1024


class _Connection(NamedTuple):
    """A producer, and the epoch whose partitions it writes to."""

    producer: Any
    epoch: Epoch


class KafkaWriter(LogWriter):
    """Implements `LogWriter` on Kafka. It connects on first use, and again after a failure.

    The writer enforces the timeout itself, to keep records in order. kafka-python's producer would give up
    on an old record and still deliver newer ones, which would then overtake the caller's retry. So the
    producer is told never to give up. When a record times out, the writer closes the producer, and fails
    every record that is still in it.

    The writer follows the control topic, so it waits out a repartition, and goes on in the next epoch.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        timeout: float = TIMEOUT_SECONDS,
        buffer_bytes: int = BUFFER_BYTES,
        keys: SealingKeys | None = None,
    ) -> None:
        self._settings = settings
        self._timeout = min(timeout, TIMEOUT_SECONDS)
        self._keys = keys or GivenKey()
        self._reader = KafkaReader(settings, self._timeout)
        weakref.finalize(self, _close_dropped_reader, self._reader, os.getpid()).atexit = False
        self._buffer_bytes = buffer_bytes
        # Guards the next three attributes, and is notified when a delivery frees its part of the buffer.
        self._pending_changed = threading.Condition()
        self._pending: dict[Future[list[Position]], Delivery] = {}  # oldest first
        self._pending_bytes = 0
        self._deadline_timer: threading.Timer | None = None
        self._connect_lock = threading.Lock()
        self._connection: _Connection | None = None
        self._failed_producer: Any = None

    @property
    def connected(self) -> bool:
        """Tells whether `send` can queue messages without connecting first."""
        connection = self._connection
        return connection is not None and connection.producer is not self._failed_producer

    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        """Queues messages in order, and returns a future that gives their positions once all are durable.

        Blocks while `buffer_bytes` are unacknowledged, because the producer's own buffer has no bound.
        """
        # The other half of the lease is left for the acknowledgement.
        state = self._reader.control.settled(max_age=LEASE_SECONDS / 2)
        messages = seal_all(messages, self._keys, state)
        self._check_sizes(messages)
        producer, epoch = self._connect(state.epoch)
        delivery = Delivery(producer, epoch, messages, self._settings, self._reader.control)
        self._reserve_buffer(delivery)
        delivery.future.add_done_callback(self._finished)
        indexes_by_partition: dict[int, list[int]] = defaultdict(list)
        for index, message in enumerate(messages):
            indexes_by_partition[partition_of(message.key, epoch.partitions)].append(index)
        send = partial(producer.send, self._settings.topic, headers=STRUCTURED_HEADERS)
        try:
            # Sending one partition at a time gives the broker fewer batches, each of which it must sync.
            for partition, indexes in indexes_by_partition.items():
                if delivery.future.done():
                    break
                futures = [send(messages[i].value, messages[i].key, partition=partition) for i in indexes]
                when_answered(futures, partial(delivery.acknowledge, indexes), delivery.reject)
        except (KafkaError, ValueError) as error:
            delivery.reject(error)
        return delivery.future

    def close(self) -> None:
        with self._connect_lock:
            self._disconnect(self._timeout)
        self._reader.close()
        with self._pending_changed:
            if self._deadline_timer and not self._pending:
                self._deadline_timer.cancel()
                self._deadline_timer = None

    def _check_sizes(self, messages: Sequence[Message]) -> None:
        """Raises `InvalidInput` if a message would not fit in a request, before any of them is sent."""
        limit = self._settings.max_request_bytes
        if any(len(key) + len(value) + _REQUEST_OVERHEAD_BYTES > limit for key, value in messages):
            raise InvalidInput(f"the event does not fit in TREEMEM_KAFKA_MAX_REQUEST_BYTES, which is {limit}")

    def _connect(self, latest: Epoch | None) -> _Connection:
        """Returns the current connection, or a new one if its producer has failed or its epoch is over."""
        if not self._connect_lock.acquire(timeout=self._timeout):
            raise Unavailable(f"Kafka at {self._settings.servers} does not answer")
        try:
            if not self.connected:
                self._disconnect(timeout=0)
            elif self._connection and latest and self._connection.epoch.number < latest.number:
                self._disconnect(self._timeout)
            self._connection = self._connection or self._open_connection()
            return self._connection
        finally:
            self._connect_lock.release()

    def _open_connection(self) -> _Connection:
        """Checks that the topic is still the one of the latest epoch, and opens a producer."""
        epoch = self._reader.control.settled(max_age=0).epoch or self._reader.require_epoch()
        with closing(KafkaTopics(self._reader)) as topics:
            topics.check(epoch)
        timeout_ms = int(self._timeout * 1000)
        with translate_errors(self._settings, Acl("WRITE", self._settings.topic)):
            producer = KafkaProducer(
                **client_options(self._settings, self._timeout) | {"request_timeout_ms": timeout_ms * 3 // 4},
                acks="all",
                enable_idempotence=True,
                allow_auto_create_topics=False,
                compression_type="lz4",
                batch_size=128 * 1024,
                max_request_size=self._settings.max_request_bytes,
                max_block_ms=timeout_ms,
                delivery_timeout_ms=_NO_TIMEOUT_MS,
                metrics_enabled=False,
            )
        return _Connection(producer, epoch)

    def _disconnect(self, timeout: float) -> None:
        connection, self._connection = self._connection, None
        if connection:
            _close_producer(connection.producer, timeout)

    def _reserve_buffer(self, delivery: Delivery) -> None:
        """Waits until the buffer has space for a delivery, then registers it and starts its timeout."""

        def fits() -> bool:
            # An empty buffer takes a delivery of any size, or one larger than the buffer could never go.
            return not self._pending_bytes or self._pending_bytes + delivery.size_bytes <= self._buffer_bytes

        with self._pending_changed:
            if not self._pending_changed.wait_for(fits, self._timeout):
                raise Unavailable(f"Kafka is behind: {self._pending_bytes} bytes await its acknowledgement")
            self._pending_bytes += delivery.size_bytes
            delivery.deadline = time.monotonic() + self._timeout
            self._pending[delivery.future] = delivery
            self._start_deadline_timer()

    def _start_deadline_timer(self) -> None:
        """Sets a timer for the oldest delivery, unless one is set. Lock `_pending_changed` first."""
        if self._pending and not self._deadline_timer:
            oldest = next(iter(self._pending.values()))
            self._deadline_timer = threading.Timer(oldest.deadline - time.monotonic(), self._fail_overdue)
            self._deadline_timer.daemon = True
            self._deadline_timer.start()

    def _fail_overdue(self) -> None:
        """Closes each producer that has an overdue delivery, and fails all of that producer's deliveries."""
        with self._pending_changed:
            now = time.monotonic()
            stuck = {delivery.producer for delivery in self._pending.values() if delivery.deadline <= now}
            abandoned = [delivery for delivery in self._pending.values() if delivery.producer in stuck]
        cause = f"Kafka at {self._settings.servers} acknowledged nothing in {self._timeout:g} s"
        for delivery in abandoned:
            delivery.fail(Unavailable(cause))
        for producer in stuck:
            _close_producer(producer, timeout=0)
        with self._pending_changed:
            self._deadline_timer = None
            self._start_deadline_timer()

    def _finished(self, future: Future[list[Position]]) -> None:
        """Frees a finished delivery's part of the buffer. After a failure, marks its producer as failed."""
        with self._pending_changed:
            delivery = self._pending.pop(future)
            connection = self._connection
            if future.exception() and connection and connection.producer is delivery.producer:
                self._failed_producer = delivery.producer
            self._pending_bytes -= delivery.size_bytes
            self._pending_changed.notify_all()


def _close_producer(producer: Any, timeout: float) -> None:
    """Closes a producer. Each record still unsent after `timeout` seconds fails through its future."""
    try:
        producer.close(timeout)
    except KafkaError:  # its flush timed out, in which case `close` leaves it running
        force_close(producer)


def _close_dropped_reader(reader: KafkaReader, owner_pid: int) -> None:
    """Ends the threads of a writer that was never closed. A forked child leaves them to its parent."""
    if os.getpid() == owner_pid:  # on a thread, since garbage collection may interrupt any holder of a lock
        threading.Thread(target=reader.close, name="close-reader", daemon=True).start()
