"""Creates, describes and trims the log's topics in Kafka."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import (
    InvalidConfigurationError,
    InvalidPartitionsError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)

from treemem_events.epochs import Epoch
from treemem_events.kafka import topic_config
from treemem_events.kafka.clients import TIMEOUT_SECONDS, client_options
from treemem_events.kafka.content_modes import BINARY_MODE_ENABLED, STRUCTURED_HEADERS, binary_mode_starts
from treemem_events.kafka.errors import Acl, missing_acl, translate_errors
from treemem_events.kafka.reader import FILLER_HEADERS, KafkaReader
from treemem_events.topics import Topics
from treemem_schemas.errors import InvalidInput, Unauthorized, Unavailable

# A topic accepts this much more than the largest event, to allow for its key and for Kafka's framing.
_RECORD_OVERHEAD_BYTES = 128 * 1024
# kafka-python's producer sends no larger record by default, and control events use that default.
_CONTROL_RECORD_BYTES = 1024 * 1024
# Kafka allows a `segment.ms` that no date could hold.
_CENTURY_MS = 100 * 365 * 24 * 3600 * 1000
_REFUSED_DEFINITION = (PolicyViolationError, InvalidConfigurationError)

log = logging.getLogger(__name__)


class KafkaTopics(Topics):
    """Implements `Topics` with Kafka's admin client, which it opens on first use."""

    def __init__(self, reader: KafkaReader) -> None:
        super().__init__(reader)
        self._settings = reader.settings
        self._timeout = reader.timeout
        self._client: Any = None
        self._client_lock = threading.Lock()

    def create(self, partition_count: int, max_event_bytes: int) -> Epoch:
        """Also lets an epoch that release 0.1.0 opened take events in binary mode, from its present end."""
        epoch = super().create(partition_count, max_event_bytes)
        if not binary_mode_starts(self._reader.read_control(0)[0], epoch):
            offsets = self._reader.end_offsets(range(epoch.partitions))
            self.append_control(BINARY_MODE_ENABLED, {"epoch": epoch.number, "offsets": offsets})
        return epoch

    def create_missing(self, partition_count: int, max_event_bytes: int) -> None:
        self._ensure_topic(self._settings.topic, partition_count, max_event_bytes + _RECORD_OVERHEAD_BYTES)
        self._ensure_topic(self._settings.control_topic, 1, _CONTROL_RECORD_BYTES)

    def grow(self, partition_count: int, validate_only: bool = False) -> None:
        topic = self._settings.topic
        with self._admin(Acl("ALTER", topic)) as admin:
            response = admin.create_partitions(
                {topic: partition_count}, validate_only=validate_only, raise_errors=False
            )
            (result,) = response.results
            if (error := for_code(result.error_code)) in (*_REFUSED_DEFINITION, InvalidPartitionsError):
                raise InvalidInput(f"Kafka refused to grow the topic {topic}: {result.error_message}")
            if result.error_code:
                raise error(result.error_message)

    def start_new_file(self, partition: int) -> None:
        self._produce(self._settings.topic, partition, b"", FILLER_HEADERS)

    def trim(self, partition: int, offset: int) -> None:
        with self._admin(Acl("DELETE", self._settings.topic)) as admin:
            admin.delete_records({TopicPartition(self._settings.topic, partition): offset})

    def file_span(self) -> timedelta:
        """Returns the topic's `segment.ms`, or treemem's usual value if this user may not read it."""
        topic, configs = self._settings.topic, {}
        with suppress(Unauthorized):
            configs = self._configs(topic, self._metadata(topic) or {})
        return timedelta(
            milliseconds=min(int(configs.get("segment.ms", topic_config.SEGMENT_MS)), _CENTURY_MS)
        )

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def _describe(self) -> tuple[str, int] | None:
        metadata = self._metadata(self._settings.topic)
        return (str(metadata["topic_id"]), len(metadata["partitions"])) if metadata else None

    def _metadata(self, topic: str) -> dict[str, Any] | None:
        """Returns what Kafka says of a topic, or None if it does not exist."""
        with self._admin(Acl("DESCRIBE", topic)) as admin:
            metadata: dict[str, Any] = admin.describe_topics([topic])[0]
            if metadata["error_code"] not in (0, UnknownTopicOrPartitionError.errno):
                raise for_code(metadata["error_code"])()
        if "topic_id" not in metadata:
            raise InvalidInput(
                f"Kafka at {self._settings.servers} gives its topics no ids, by which treemem notices that "
                "the log was replaced; use Kafka 2.8 or later"
            )
        return None if metadata["error_code"] else metadata

    def _ensure_topic(self, topic: str, partition_count: int, max_bytes: int) -> None:
        """Creates a topic unless it exists, checks its configuration, and raises its size limit if needed."""
        with self._admin(Acl("DESCRIBE", topic)) as admin:
            broker_count = len(admin.describe_cluster()["brokers"])
        if not (metadata := self._metadata(topic)):
            definition = topic_config.definition(self._settings, partition_count, broker_count, max_bytes)
            self._create_topic(topic, definition)
            if not (metadata := self._metadata(topic)):
                raise Unavailable(f"the new topic {topic} is not listed yet; try again")
        configs = self._configs(topic, metadata)
        topic_config.require_lossless(topic, configs)
        replicas = min(len(partition["replica_nodes"]) for partition in metadata["partitions"])
        for risk in topic_config.risks(self._settings, topic, configs, replicas, broker_count):
            log.warning(risk)
        if topic == self._settings.topic and metadata["topic_id"] is None:
            log.warning(f"the topic {topic} has no id, so a writer cannot notice if it is replaced")
        if int(configs.get("max.message.bytes", max_bytes)) < max_bytes:
            self._raise_size_limit(topic, max_bytes)

    def _create_topic(self, topic: str, definition: dict[str, Any]) -> None:
        """Creates a topic, unless another process has just done so, and waits until it can be used."""
        with self._admin(Acl("CREATE", topic)) as admin:
            (result,) = admin.create_topics({topic: definition}, raise_errors=False)["topics"]
            error = for_code(result["error_code"])
            if error in _REFUSED_DEFINITION:
                required = ", ".join(map("=".join, topic_config.REQUIRED_CONFIGS.items()))
                raise InvalidInput(
                    f"Kafka refused to create the topic {topic} ({result['error_message']}); "
                    f"create it yourself, with {required}"
                )
            if result["error_code"] and error is not TopicAlreadyExistsError:
                raise error(result["error_message"])
            admin.wait_for_topics([topic])

    def _configs(self, topic: str, metadata: dict[str, Any]) -> dict[str, str]:
        """Returns a topic's configuration. If Kafka refuses to give it, kafka-python returns an empty one."""
        with self._admin(needs := Acl("DESCRIBE_CONFIGS", topic)) as admin:
            described = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
        if configs := described["topic"][topic]:
            return {name: config["value"] for name, config in configs.items() if config["value"] is not None}
        if needs.operation in (metadata.get("authorized_operations") or ()):
            raise Unavailable(f"Kafka did not give the configuration of the topic {topic}; try again")
        raise missing_acl(self._settings, needs)

    def _raise_size_limit(self, topic: str, max_bytes: int) -> None:
        """Raises a topic's `max.message.bytes`. Smaller events work without that, so a refusal only warns."""
        change = ConfigResource("TOPIC", topic, {"max.message.bytes": str(max_bytes)})
        with self._admin(needs := Acl("ALTER_CONFIGS", topic)) as admin:
            outcome = admin.alter_configs([change], raise_on_unknown=False)["topic"][topic]
        if outcome != "OK":
            is_forbidden = TopicAuthorizationFailedError.__name__ in outcome
            cause = f"this user lacks {needs}" if is_forbidden else outcome
            log.warning(
                f"the topic {topic} will refuse large events, and its limit could not be raised: {cause}; "
                f"set its max.message.bytes={max_bytes}, or lower TREEMEM_MAX_EVENT_BYTES"
            )

    def _write_control(self, value: bytes) -> None:
        self._produce(self._settings.control_topic, 0, value, STRUCTURED_HEADERS)

    def _produce(self, topic: str, partition: int, value: bytes, headers: list[tuple[str, bytes]]) -> None:
        """Appends one record that has no key, and waits until it is durable."""
        with (
            translate_errors(self._settings, Acl("WRITE", topic)),
            closing(KafkaProducer(**client_options(self._settings))) as producer,
        ):
            producer.send(topic, value, headers=headers, partition=partition).get(TIMEOUT_SECONDS)

    @contextmanager
    def _admin(self, needs: Acl) -> Iterator[Any]:
        """Lends the admin client to one thread at a time. After an outage, the next call opens a new one."""
        if not self._client_lock.acquire(timeout=TIMEOUT_SECONDS):
            raise Unavailable(f"Kafka at {self._settings.servers} does not answer")
        try:
            with translate_errors(self._settings, needs):
                self._client = self._client or KafkaAdminClient(
                    **client_options(self._settings, self._timeout)
                )
                yield self._client
        except Unavailable:
            self.close()
            raise
        finally:
            self._client_lock.release()
