"""Creates, describes and trims the topics in Kafka."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code

from treemem_events.kafka.clients import TIMEOUT, options, translated
from treemem_events.kafka.reader import KafkaReader
from treemem_events.topics import Topics
from treemem_schemas.errors import InvalidInput, Unavailable

RECORD_OVERHEAD = 128 * 1024
_FILE_HOURS = 6
_REQUIRED = {
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "message.timestamp.type": "LogAppendTime",
}


class KafkaTopics(Topics):
    def __init__(self, reader: KafkaReader) -> None:
        super().__init__(reader)
        self._settings, self._timeout = reader.settings, reader.timeout
        self._client: Any = None
        self._lock = threading.Lock()

    def create_missing(self, partitions: int, event_bytes: int) -> None:
        self._create(self._settings.topic, partitions, event_bytes)
        self._create(self._settings.control_topic, 1, event_bytes)

    def trim(self, partition: int, offset: int) -> None:
        with self._admin() as admin:
            admin.delete_records({TopicPartition(self._settings.topic, partition): offset})

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def _describe(self) -> tuple[str, int] | None:
        with self._admin() as admin:
            (topic,) = admin.describe_topics([self._settings.topic])
            if topic["error_code"] == UnknownTopicOrPartitionError.errno:
                return None
            if topic["error_code"]:
                raise for_code(topic["error_code"])()
        return str(topic["topic_id"]), len(topic["partitions"])

    def _create(self, topic: str, partitions: int, event_bytes: int) -> None:
        size = event_bytes + RECORD_OVERHEAD
        with self._admin() as admin:
            if topic not in admin.list_topics():
                brokers = len(admin.describe_cluster()["brokers"])
                configs = _REQUIRED | {
                    "max.message.bytes": str(size),
                    # Trimmed records leave the disk only with their whole file.
                    "segment.ms": str(_FILE_HOURS * 3600 * 1000),
                    "min.insync.replicas": "2" if brokers >= 3 else "1",
                }
                if brokers < 3:
                    # Without replicas to fall back on, an acknowledgement has to mean the disk.
                    configs["flush.messages"] = "1"
                layout = {"num_partitions": partitions, "replication_factor": min(brokers, 3)}
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({topic: layout | {"configs": configs}}, wait_for_metadata=True)
            described = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
            actual = {name: config["value"] for name, config in described["topic"][topic].items()}
            if wrong := [f"{name}={value}" for name, value in _REQUIRED.items() if actual[name] != value]:
                raise InvalidInput(f"the topic {topic} exists, but must have {', '.join(wrong)}")
            if int(actual["max.message.bytes"]) < size:
                admin.alter_configs([ConfigResource("TOPIC", topic, {"max.message.bytes": str(size)})])

    def _write_control(self, value: bytes) -> None:
        with translated(self._settings), closing(KafkaProducer(**options(self._settings))) as producer:
            producer.send(self._settings.control_topic, value, partition=0).get(TIMEOUT)

    @contextmanager
    def _admin(self) -> Iterator[Any]:
        if not self._lock.acquire(timeout=TIMEOUT):
            raise Unavailable(f"Kafka at {self._settings.servers} does not answer")
        try:
            with translated(self._settings):
                self._client = self._client or KafkaAdminClient(**options(self._settings, self._timeout))
                yield self._client
        except Unavailable:
            self.close()
            raise
        finally:
            self._lock.release()
