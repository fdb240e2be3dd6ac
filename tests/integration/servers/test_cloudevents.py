"""CloudEvents' two content modes, written and read with librdkafka."""

import orjson
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from support.chats import texts
from support.deployment import cloud_event
from support.traces import in_kafka, problems, traces
from treemem_core.projections.rebuild import migrate, rebuild
from treemem_events.codec import decode

pytestmark = pytest.mark.kafka


def binary(text, **attributes):
    """Returns the value and the headers of a memory in binary mode."""
    event = cloud_event("alice", content={"text": text}) | attributes
    value = orjson.dumps(event.pop("data"))
    return value, {f"ce_{name}": text for name, text in event.items()} | {"content-type": "application/json"}


def produce(deployment, *records):
    producer = Producer({"bootstrap.servers": deployment.env["TREEMEM_KAFKA"], "enable.idempotence": True})
    for value, headers in records:
        producer.produce(deployment.name, value, "default/alice", headers=headers)
    assert producer.flush(120) == 0


def test_an_event_in_binary_mode_is_folded_archived_and_erased(deploy):
    deployment = deploy(trim_after_days=0)
    memory = deployment.memory()
    produce(deployment, binary("Likes tea", agent="策划", utcoffset="-480"), binary("ZX91"))
    first = decode(in_kafka(deployment)[0], 1).event
    assert (first.agent, first.utc_offset) == ("策划", -480)

    deployment.upkeep()
    assert in_kafka(deployment) == [] and "archive" in traces(deployment, "ZX91")
    rebuild(deployment.runtime)
    ids = {node.text: node.id for node in memory.nodes()}
    assert ids.keys() == {"Likes tea", "ZX91"}

    memory.erase(ids["ZX91"])
    deployment.upkeep()
    rebuild(deployment.runtime)
    assert texts(memory.nodes()) == ["Likes tea"]
    assert (traces(deployment, "ZX91"), problems(deployment)) == (set(), [])


def test_a_malformed_one_is_a_dead_letter_and_a_whole_event_with_headers_is_not(deployment):
    value, headers = binary("note")
    whole = orjson.dumps(cloud_event("alice", content={"text": "whole"}))
    produce(
        deployment,
        (value + b', "space": "bob"', headers),
        (value, headers | {"ce_agent": b"\xff"}),
        (value, headers | {"ce_tenant": None}),
        (value, headers | {"ce_utcoffset": "west"}),
        (whole, headers),
        (whole, headers | {"content-type": "Application/CloudEvents+json"}),
    )

    *dead, mislabelled, labelled = (decode(record, 1) for record in in_kafka(deployment))

    causes = ["must be JSON", "not in UTF-8", "tenant", "utcoffset"]
    assert [cause in letter.reason for cause, letter in zip(causes, dead, strict=True)] == [True] * 4
    assert mislabelled.event.data.content.text == labelled.event.data.content.text == "whole"


def test_what_release_0_1_0_took_for_a_dead_letter_stays_one(deploy, monkeypatch):
    with monkeypatch.context() as old_release:  # which opened an epoch, and said nothing of binary mode
        old_release.setattr("treemem_events.topics.BINARY_MODE_ATTRIBUTE", "other")
        old_release.delattr("treemem_events.kafka.topics.KafkaTopics.create")
        deployment = deploy()
    produce(deployment, binary("before"))
    deployment.fold()

    migrate(deployment.runtime)
    produce(deployment, binary("after"))
    migrate(deployment.runtime)
    deployment.fold()

    assert problems(deployment) == []
    rebuild(deployment.runtime)
    assert texts(deployment.memory().nodes()) == ["after"]


def test_our_records_say_that_they_are_cloudevents(deployment):
    deployment.memory().remember("note")
    consumer = Consumer(
        {
            "bootstrap.servers": deployment.env["TREEMEM_KAFKA"],
            "group.id": "unused",
            "enable.auto.commit": False,
        }
    )
    consumer.assign(
        [TopicPartition(topic, 0, 0) for topic in (deployment.name, f"{deployment.name}.control")]
    )

    headers = [record.headers() for record in consumer.consume(2, 120)]
    consumer.close()

    assert headers == [[("content-type", b"application/cloudevents+json; charset=UTF-8")]] * 2
