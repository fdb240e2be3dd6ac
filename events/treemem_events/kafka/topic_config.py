"""Says how the log's topics must be configured, and what is wrong with one that exists."""

from collections.abc import Iterator, Mapping
from typing import Any

from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput, Unavailable

# Kafka must never drop a record by itself, and must stamp each with the time at which it was appended.
REQUIRED_CONFIGS = {
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "message.timestamp.type": "LogAppendTime",
}
_HOUR_MS = 3600 * 1000
# Trimmed records leave the broker's disk only with their whole segment file, so a new one starts this often.
SEGMENT_MS = 6 * _HOUR_MS
_LONG_SEGMENT_MS = 24 * _HOUR_MS
# With this many replicas, a write can wait for two of them and still go on while one broker is down.
_SAFE_REPLICAS = 3


def definition(
    settings: KafkaSettings, partition_count: int, broker_count: int, max_bytes: int
) -> dict[str, Any]:
    """Returns the definition of a new topic, as durable as the settings or else the brokers allow."""
    replicas = settings.replication_factor or min(broker_count, _SAFE_REPLICAS)
    if replicas > broker_count:
        raise Unavailable(
            f"TREEMEM_KAFKA_REPLICATION_FACTOR is {replicas}, but only {broker_count} of Kafka's brokers "
            "have started; try again when the others have"
        )
    configs = REQUIRED_CONFIGS | {
        "max.message.bytes": str(max_bytes),
        "segment.ms": str(SEGMENT_MS),
        "min.insync.replicas": "2" if replicas >= _SAFE_REPLICAS else "1",
        "unclean.leader.election.enable": "false",
    }
    if replicas < _SAFE_REPLICAS:
        # With no replicas to fall back on, a record must be on disk before it is acknowledged.
        configs["flush.messages"] = "1"
    return {"num_partitions": partition_count, "replication_factor": replicas, "configs": configs}


def require_lossless(topic: str, configs: Mapping[str, str]) -> None:
    """Raises `InvalidInput` if Kafka would drop the topic's records, or let writers choose their times."""
    unmet = [f"{name}={value}" for name, value in REQUIRED_CONFIGS.items() if configs.get(name) != value]
    if unmet:
        raise InvalidInput(f"the topic {topic} exists, but must have {', '.join(unmet)}")


def risks(
    settings: KafkaSettings, topic: str, configs: Mapping[str, str], replicas: int, broker_count: int
) -> Iterator[str]:
    """Yields a warning, with its cure, for each way in which a topic that works is less safe than ours."""
    if configs.get("unclean.leader.election.enable") == "true":
        yield (
            f"the topic {topic} can lose acknowledged events when a broker fails; "
            "set its unclean.leader.election.enable=false"
        )
    if topic == settings.topic and (segment_ms := int(configs.get("segment.ms", 0))) > _LONG_SEGMENT_MS:
        yield (
            f"erased text can stay on the brokers' disks for {segment_ms // _HOUR_MS} hours, until the topic "
            f"{topic} starts a new segment; set its segment.ms={SEGMENT_MS}"
        )
    # While a new cluster starts, TREEMEM_KAFKA may list brokers that Kafka does not know of yet.
    expected_brokers = max(broker_count, len(settings.servers.split(",")))
    if replicas < (wanted := settings.replication_factor or min(expected_brokers, _SAFE_REPLICAS)):
        yield (
            f"the topic {topic} has a replication factor of {replicas}, and should have {wanted}; add "
            "replicas with kafka-reassign-partitions.sh, or set TREEMEM_KAFKA_REPLICATION_FACTOR to accept it"
        )
    if replicas >= _SAFE_REPLICAS and configs.get("min.insync.replicas") == "1":
        yield (
            f"the topic {topic} can acknowledge an event that only one broker has; "
            "set its min.insync.replicas=2"
        )
