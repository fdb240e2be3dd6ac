"""Notices appends as they happen, without polling."""

from typing import Any

from kafka import TopicPartition

from treemem_events.kafka.clients import open_consumer, translated
from treemem_events.settings import KafkaSettings


class KafkaWatcher:
    def __init__(self, settings: KafkaSettings, ends: list[int]) -> None:
        self._settings = settings
        with translated(settings):
            self._consumer: Any = open_consumer(settings, wait_ms=500)
            partitions = [TopicPartition(settings.topic, number) for number in range(len(ends))]
            self._consumer.assign(partitions)
            for partition, end in zip(partitions, ends, strict=True):
                self._consumer.seek(partition, end)

    def wait_for_appends(self, timeout: float) -> list[int]:
        with translated(self._settings):
            polled = self._consumer.poll(int(timeout * 1000))
            for partition in polled:
                # Only the fact of growth matters, so a backlog is jumped, not read.
                if (end := self._consumer.highwater(partition) or 0) > self._consumer.position(partition):
                    self._consumer.seek(partition, end)
        return [partition.partition for partition in polled]

    def close(self) -> None:
        self._consumer.close()
