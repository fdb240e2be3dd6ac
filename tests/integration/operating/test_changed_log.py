import pytest
from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic

from support.deployment import cloud_event, logged, scrape
from support.waiting import until
from treemem import Halted, InvalidInput
from treemem_core.projections.rebuild import migrate, rebuild


def done(futures):
    return [future.result() for future in futures.values()]


def make_again(deployment):
    done(deployment.admin.delete_topics([deployment.name]))

    def made():
        try:
            return done(deployment.admin.create_topics([NewTopic(deployment.name, 1)]))
        except KafkaException:
            return None

    until(made)


def halted(call):
    try:
        call()
    except Halted as error:
        return str(error)
    return None


def test_a_topic_that_is_deleted_and_made_again_stops_the_fold_and_says_why(deployment):
    memory, straight = deployment.memory(), deployment.memory(kafka=deployment.settings.kafka)
    dispatcher, worker = deployment.spawn("dispatcher"), deployment.spawn("worker")
    memory.remember("from the old topic").wait()

    make_again(deployment)
    deployment.produce(*(cloud_event("alice", content={"text": "from the new topic"}) for _ in range(3)))

    until(lambda: "was deleted and made again" in (halted(memory.nodes) or ""))
    assert [node.text for node in memory.nodes(stale_ok=True)] == ["from the old topic"]
    # Whichever notices first logs it.
    assert deployment.name in logged(dispatcher, "the fold has stopped", worker)["reason"]
    assert scrape(deployment.url)["treemem_fold_stopped_partitions"] == 1
    assert "was deleted and made again" in deployment.treemem("status", status=1).stdout
    assert "was deleted and made again" in halted(lambda: straight.remember("refused"))
    assert "may hold the only copy" in halted(lambda: rebuild(deployment.runtime))
    assert "was deleted and made again" in halted(lambda: migrate(deployment.runtime))


def test_added_partitions_stop_the_fold(deployment):
    done(deployment.admin.create_partitions([NewPartitions(deployment.name, 3)]))

    assert "had 1 partitions and now has 3" in until(lambda: halted(deployment.fold))


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [("next_offset", "5", "has lost records"), ("last_time", "interval '1 s'", "append time at offset 0")],
)
def test_a_log_that_is_not_the_one_that_was_folded_stops_the_fold_until_it_is(
    deployment, column, change, cause
):
    memory = deployment.memory()
    memory.remember("note")
    deployment.fold()

    deployment.sql(f"UPDATE checkpoints SET {column} = {column} + {change}")
    assert cause in halted(deployment.fold)
    assert cause in halted(memory.nodes)

    deployment.sql(f"UPDATE checkpoints SET {column} = {column} - {change}")
    deployment.fold()
    assert len(memory.nodes()) == 1


def test_a_rebuild_from_a_log_that_lacks_its_start_fails_and_keeps_the_tables(deployment):
    memory = deployment.memory()
    for text in "abc":
        memory.remember(text)
    deployment.fold()
    done(deployment.admin.delete_records([TopicPartition(deployment.name, 0, 1)]))

    assert "offset 0 of partition 0 is no longer in Kafka" in halted(lambda: rebuild(deployment.runtime))
    assert len(memory.nodes()) == 3


def test_a_topic_that_would_lose_events_is_refused(deployment, deploy):
    topic = NewTopic(f"{deployment.name}_weekly", 1, config={"message.timestamp.type": "LogAppendTime"})
    done(deployment.admin.create_topics([topic]))

    with pytest.raises(InvalidInput, match=r"must have retention\.ms=-1"):
        deploy(kafka_topic=topic.topic)
