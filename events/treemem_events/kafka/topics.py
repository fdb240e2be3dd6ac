"""Creates, describes and trims the log's topics in Kafka."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code

from treemem_events.kafka.clients import TIMEOUT_SECONDS, client_options
from treemem_events.kafka.errors import translate_errors
from treemem_events.kafka.reader import KafkaReader
from treemem_events.topics import Topics
from treemem_schemas.errors import InvalidInput, Unavailable

# A topic accepts this much more than the largest event, to allow for its key and for Kafka's framing.
_RECORD_OVERHEAD_BYTES = 128 * 1024
# Trimmed records leave the broker's disk only with their whole segment file, so a new one starts this often.
_SEGMENT_HOURS = 6
# Kafka must never drop a record by itself, and must stamp each with the time at which it was appended.
_REQUIRED_CONFIGS = {
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "message.timestamp.type": "LogAppendTime",
}


class KafkaTopics(Topics):
    """Implements `Topics` with Kafka's admin client, which it opens on first use."""

    def __init__(self, reader: KafkaReader) -> None:
        super().__init__(reader)
        self._settings = reader.settings
        self._timeout = reader.timeout
        self._client: Any = None
        self._client_lock = threading.Lock()

    def create_missing(self, partition_count: int, max_event_bytes: int) -> None:
        self._ensure_topic(self._settings.topic, partition_count, max_event_bytes)
        self._ensure_topic(self._settings.control_topic, 1, max_event_bytes)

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

    def _ensure_topic(self, topic: str, partition_count: int, max_event_bytes: int) -> None:
        """Creates a topic unless it exists, checks its configuration, and raises its size limit if needed."""
        max_bytes = max_event_bytes + _RECORD_OVERHEAD_BYTES
        with self._admin() as admin:
            if topic not in admin.list_topics():
                broker_count = len(admin.describe_cluster()["brokers"])
                definition = _topic_definition(partition_count, broker_count, max_bytes)
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({topic: definition}, wait_for_metadata=True)
            described = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
            actual = {name: config["value"] for name, config in described["topic"][topic].items()}
            unmet = [f"{name}={value}" for name, value in _REQUIRED_CONFIGS.items() if actual[name] != value]
            if unmet:
                raise InvalidInput(f"the topic {topic} exists, but must have {', '.join(unmet)}")
            if int(actual["max.message.bytes"]) < max_bytes:
                admin.alter_configs([ConfigResource("TOPIC", topic, {"max.message.bytes": str(max_bytes)})])

    def _write_control(self, value: bytes) -> None:
        options = client_options(self._settings)
        with translate_errors(self._settings), closing(KafkaProducer(**options)) as producer:
            producer.send(self._settings.control_topic, value, partition=0).get(TIMEOUT_SECONDS)

    @contextmanager
    def _admin(self) -> Iterator[Any]:
        """Lends the admin client to one thread at a time. After an outage, the next call opens a new one."""
        if not self._client_lock.acquire(timeout=TIMEOUT_SECONDS):
            raise Unavailable(f"Kafka at {self._settings.servers} does not answer")
        try:
            with translate_errors(self._settings):
                self._client = self._client or KafkaAdminClient(
                    **client_options(self._settings, self._timeout)
                )
                yield self._client
        except Unavailable:
            self.close()
            raise
        finally:
            self._client_lock.release()


def _topic_definition(partition_count: int, broker_count: int, max_bytes: int) -> dict[str, Any]:
    """Returns the definition of a new topic, as durable as this number of brokers allows."""
    configs = _REQUIRED_CONFIGS | {
        "max.message.bytes": str(max_bytes),
        "segment.ms": str(_SEGMENT_HOURS * 3600 * 1000),
        "min.insync.replicas": "2" if broker_count >= 3 else "1",
    }
    if broker_count < 3:
        # With no replicas to fall back on, a record must be on disk before it is acknowledged.
        configs["flush.messages"] = "1"
    return {"num_partitions": partition_count, "replication_factor": min(broker_count, 3), "configs": configs}
