"""What `migrate` says of topics that were made beforehand, and of too few brokers."""

from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from support.waiting import until
from treemem import InvalidInput, KafkaSettings, Unavailable
from treemem_events.kafka import topic_config
from treemem_events.kafka.clients import client_options
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics

pytestmark = pytest.mark.kafka


@pytest.fixture
def settings(stack, space):
    return KafkaSettings(stack.env["TREEMEM_KAFKA"], space)


@pytest.fixture
def admin(settings):
    return AdminClient({"bootstrap.servers": settings.servers})


def create(settings):
    with closing(KafkaReader(settings)) as reader, closing(KafkaTopics(reader)) as topics:
        return topics.create(1, 2**22)


def warnings(caplog):
    return [record.message for record in caplog.records if record.name.startswith("treemem")]


def test_our_own_topics_get_no_warning(settings, caplog):
    assert create(settings) == create(settings)
    assert warnings(caplog) == []


def test_unclean_elections_and_long_segments_are_warned_of(settings, admin, caplog):
    risky = {"unclean.leader.election.enable": "true", "segment.ms": str(365 * 24 * 3600 * 1000)}
    topic = NewTopic(settings.topic, 1, config=topic_config.REQUIRED_CONFIGS | risky)
    admin.create_topics([topic])[settings.topic].result()
    until(lambda: settings.topic in admin.list_topics(timeout=30).topics)

    create(settings)

    unclean, segments = warnings(caplog)
    assert "unclean.leader.election.enable=false" in unclean
    assert "for 8760 hours" in segments and "segment.ms=21600000" in segments


def test_no_topic_is_made_until_the_brokers_for_its_replicas_have_started(settings, admin):
    with pytest.raises(Unavailable, match="REPLICATION_FACTOR is 3, but only 1 of Kafka's brokers"):
        create(replace(settings, replication_factor=3))

    assert settings.topic not in admin.list_topics(timeout=30).topics


def test_fewer_replicas_than_listed_brokers_are_warned_of_unless_they_were_asked_for(settings, caplog):
    three = replace(settings, servers=",".join([settings.servers] * 3))

    create(replace(three, replication_factor=1))
    assert warnings(caplog) == []

    create(three)
    assert ["factor of 1, and should have 3" in warning for warning in warnings(caplog)] == [True, True]


def test_a_topic_is_warned_of_once_more_brokers_have_joined_and_until_it_waits_for_two(settings):
    made = topic_config.definition(settings, 1, broker_count=1, max_bytes=1)["configs"]

    (before,) = topic_config.risks(settings, settings.topic, made, replicas=1, broker_count=5)
    (after,) = topic_config.risks(settings, settings.topic, made, replicas=3, broker_count=5)

    assert "should have 3" in before and "min.insync.replicas=2" in after


def test_a_definition_that_kafka_refuses_is_reported_with_what_is_required(settings, monkeypatch):
    monkeypatch.setattr(topic_config, "SEGMENT_MS", -5)

    with pytest.raises(
        InvalidInput, match=r"refused to create .*segment\.ms.*yourself, with retention\.ms=-1"
    ):
        create(settings)


def test_a_broker_without_topic_ids_is_refused_before_any_topic_is_made(settings, admin, monkeypatch):
    """The broker is asked in the protocol of Kafka 2.7, whose replies have no ids."""
    monkeypatch.setattr(
        "treemem_events.kafka.topics.client_options",
        lambda *given: client_options(*given) | {"api_version": (2, 7)},
    )

    with pytest.raises(InvalidInput, match=r"use Kafka 2\.8 or later"):
        create(settings)

    assert settings.topic not in admin.list_topics(timeout=30).topics
