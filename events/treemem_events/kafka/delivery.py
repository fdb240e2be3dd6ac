"""Tracks the messages of one `send` until Kafka has acknowledged them all."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from treemem_events.codec import Message
from treemem_events.control import Control
from treemem_events.epochs import Epoch
from treemem_events.kafka.errors import Acl, translate_error
from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.position import Position


class Delivery:
    """Combines the outcomes of some messages in a future that cannot be cancelled."""

    def __init__(
        self,
        producer: Any,
        epoch: Epoch,
        messages: Sequence[Message],
        settings: KafkaSettings,
        control: Control,
    ) -> None:
        self.producer = producer
        self.deadline = 0.0
        self.size_bytes = sum(len(message.value) for message in messages)
        self.future: Future[list[Position]] = Future()
        self.future.set_running_or_notify_cancel()
        self._settings = settings
        self._control = control
        self._epoch = epoch
        self._message_count = len(messages)
        self._positions: dict[int, Position] = {}  # by the message's index
        self._lock = threading.Lock()
        if not messages:
            self.future.set_result([])

    def acknowledge(self, indexes: list[int], metadata: list[Any]) -> None:
        """Records where the broker put the messages at `indexes`, and completes the future after the last."""
        with self._lock:
            for index, stored in zip(indexes, metadata, strict=True):
                self._positions[index] = Position.of(self._epoch.number, stored.partition, stored.offset)
            if len(self._positions) < self._message_count:
                return
        state = self._control.cached()
        if state and state.epoch == self._epoch and not state.is_closing:
            self._succeed()
        else:  # This is the producer's own thread, which must not wait for Kafka.
            threading.Thread(target=self._succeed_if_in_epoch, name="late-delivery", daemon=True).start()

    def reject(self, error: BaseException) -> None:
        """Fails the future because of one of kafka-python's errors."""
        self.fail(translate_error(error, self._settings, Acl("WRITE", self._settings.topic)))

    def fail(self, error: TreememError) -> None:
        """Fails the future, unless it is already done."""
        with self._lock:
            if not self.future.done():
                self.future.set_exception(error)

    def _succeed_if_in_epoch(self) -> None:
        """Checks that the epoch had not ended when the records arrived. If it had, the caller sends again."""
        try:
            if any(map(self._control.settled().history.is_stale, self._positions.values())):
                raise Unavailable("the log was repartitioned during this write; send it again")
        except TreememError as error:
            self.fail(error)
        else:
            self._succeed()

    def _succeed(self) -> None:
        with self._lock:
            if not self.future.done():
                self.future.set_result([self._positions[index] for index in range(self._message_count)])
