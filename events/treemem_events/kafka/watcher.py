"""Notices appends to Kafka as they happen."""

from typing import Any

from kafka import TopicPartition

from treemem_events.kafka.clients import open_consumer
from treemem_events.kafka.errors import Acl, translate_errors
from treemem_events.settings import KafkaSettings


class KafkaWatcher:
    """Implements `Watcher` with a fetch that waits at the broker, and is answered when a record arrives."""

    def __init__(self, settings: KafkaSettings, end_offsets: list[int]) -> None:
        self._settings = settings
        self._needs = Acl("READ", settings.topic)
        with translate_errors(settings, self._needs):
            self._consumer: Any = open_consumer(settings, fetch_wait_ms=500)
            targets = [TopicPartition(settings.topic, partition) for partition in range(len(end_offsets))]
            self._consumer.assign(targets)
            for target, end in zip(targets, end_offsets, strict=True):
                self._consumer.seek(target, end)

    def wait_for_appends(self, timeout: float) -> list[int]:
        with translate_errors(self._settings, self._needs):
            polled = self._consumer.poll(int(timeout * 1000))
            for target in polled:
                # The caller needs only to know that the partition grew, so a backlog is skipped, not read.
                if (end := self._consumer.highwater(target) or 0) > self._consumer.position(target):
                    self._consumer.seek(target, end)
        return [target.partition for target in polled]

    def close(self) -> None:
        self._consumer.close()
