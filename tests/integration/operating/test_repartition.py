"""The log gets more partitions while it is written to, and keeps every promise."""

import threading
from contextlib import closing
from pathlib import Path

import orjson
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from support.deployment import cloud_event, logged
from support.traces import problems, segment_files
from support.waiting import until
from treemem import Halted, InvalidInput, Unavailable
from treemem_core.projections import repartition as steps
from treemem_core.projections.rebuild import migrate, rebuild
from treemem_core.projections.repartition import repartition
from treemem_core.store import checkpoints, schema
from treemem_events.archive.segments import unpack
from treemem_events.codec import Message
from treemem_events.kafka.writer import KafkaWriter
from treemem_events.routing import partition_of

pytestmark = pytest.mark.kafka


def space_moving(count, to, of=1):
    """The name of a space that is on partition 0 of `of`, and on the partition `to` of `count`."""
    names = (f"space-{number}" for number in range(1000))
    homes = ((name, [partition_of(f"default/{name}".encode(), n) for n in (of, count)]) for name in names)
    return next(name for name, found in homes if found == [0, to])


def produce_on(deployment, partition, event):
    """Writes as a producer would that has another number of partitions, and returns the offset."""
    producer, offsets = Producer({"bootstrap.servers": deployment.env["TREEMEM_KAFKA"]}), []
    key = f"default/{event['space']}"
    producer.produce(
        deployment.name, orjson.dumps(event), key, partition, lambda _, m: offsets.append(m.offset())
    )
    producer.flush(120)
    return offsets[0]


def says(space, text):
    return cloud_event(space, content={"text": text})


def texts(memory, **options):
    return [node.text for node in memory.nodes(**options)]


def current_epoch(deployment):
    with deployment.runtime.database.read() as connection:
        return checkpoints.every(connection)[0].epoch


def test_order_positions_and_claims_hold_while_agents_write(deploy):
    deployment = deploy(partitions=2)
    logged(deployment.spawn("worker", "--queues", "fold"), "worker ready")
    deployment.spawn("dispatcher")
    stop, written = threading.Event(), {}

    def count_up(memory):
        receipts = written[memory.name] = []
        while not stop.wait(0.02):
            # Each write is rejected unless the one before it was applied first.
            receipts.append(memory.remember(f"at {len(receipts)}", key="counter", version=len(receipts)))

    direct = {"kafka": deployment.settings.kafka}
    clients = [deployment.memory(space_moving(6, to, of=2), **route) for to, route in ((2, {}), (4, direct))]
    assert clients[0].claim("buy", "order-1").won
    threads = [threading.Thread(target=count_up, args=[client]) for client in clients]
    for thread in threads:
        thread.start()
    try:
        until(lambda: len(written) == 2 and all(written.values()))
        assert "6 partitions, in epoch 2" in deployment.treemem("repartition", "6").stdout
        until(lambda: all(receipts[-1].position.epoch == 2 for receipts in written.values()))
    finally:
        stop.set()
        for thread in threads:
            thread.join()

    for client in clients:
        receipts = written[client.name]
        assert texts(client) == [f"at {len(receipts) - 1}"]
        applied = [event.position for event in client.events() if event.type.startswith("treemem.remembered")]
        assert applied == [receipt.position for receipt in receipts]
        assert texts(client, as_of=receipts[0].position) == ["at 0"]
    assert not deployment.memory(clients[0].name).claim("buy", "order-1").won
    rebuild(deployment.runtime)
    assert problems(deployment) == []
    assert "in epoch 2" in deployment.treemem("repartition", "6").stdout
    assert "cannot take any away" in deployment.treemem("repartition", "3", status=1).stderr


def test_a_writer_that_missed_the_repartition_loses_nothing_and_sees_its_writes(deployment, post):
    space = space_moving(4, 3)
    memory = deployment.memory(space)
    memory.remember("Before")
    repartition(deployment.runtime, 4)

    late = says(space, "Late")
    stale = f"1.0.{produce_on(deployment, 0, late)}"
    produce_on(deployment, 0, says(space, "Later"))
    deployment.keep_folding()

    assert texts(memory, after=stale)[:2] == ["Before", "Late"]
    assert texts(memory, after="latest") == ["Before", "Late", "Later"]
    assert texts(memory, as_of=stale) == ["Before", "Late"]
    outcome = post("outcome", space=space, position=stale).json()
    assert (outcome["id"], outcome["outcome"]) == (late["id"], "applied")
    rebuild(deployment.runtime)
    assert [event.outcome for event in memory.events(after="latest")] == ["applied"] * 3
    assert (deployment.sql("SELECT FROM dead_letters"), problems(deployment)) == ([], [])


def test_a_topic_that_was_grown_by_hand_is_recovered_in_order(deploy):
    deployment = deploy(partitions=2)
    to_new, to_old = space_moving(3, 2, of=2), space_moving(3, 1, of=2)
    connected = deployment.memory(to_new, kafka=deployment.settings.kafka)
    connected.remember("First")
    deployment.fold()
    checkpoint = deployment.runtime.tree_projection.checkpoint(1)

    deployment.admin.create_partitions([NewPartitions(deployment.name, 3)])[deployment.name].result()
    until(lambda: deployment.runtime.topics.partition_count(checkpoint.epoch) == 3)
    connected.remember("Second")
    produce_on(deployment, 2, says(to_new, "Third"))
    produce_on(deployment, 1, says(to_old, "On an old partition"))
    # A fold that had checked the topic just before it grew makes no dead letter of that record.
    with pytest.raises(Halted, match="treemem repartition 3"):
        deployment.runtime.tree_projection.apply(
            checkpoint, deployment.runtime.reader.read(checkpoint.epoch, 1, 0, 1)
        )

    repartition(deployment.runtime, 3)
    connected.remember("Fourth")
    deployment.upkeep()
    rebuild(deployment.runtime)

    assert texts(connected) == ["First", "Second", "Third", "Fourth"]
    assert texts(connected.space(to_old)) == ["On an old partition"]
    assert (deployment.sql("SELECT FROM dead_letters"), problems(deployment)) == ([], [])


def test_an_erasure_reaches_every_partition_that_a_space_has_been_on(deployment):
    space, runtime = space_moving(4, 3), deployment.runtime
    memory = deployment.memory(space)
    secret = memory.remember("The code is ZX91")
    deployment.upkeep()
    memory.remember("Kept")
    repartition(runtime, 2)
    repartition(runtime, 4)
    produce_on(deployment, 0, says(space, "The other code is ZX92"))
    deployment.fold()

    memory.erase(secret.id)
    memory.erase(next(node.id for node in memory.nodes(stale_ok=True) if "ZX92" in node.text))
    deployment.upkeep()

    archived = [r.value for file in segment_files(deployment) for r in unpack(Path(file).read_bytes(), 1, 0)]
    assert b"Kept" in b"".join(archived) and b"ZX9" not in b"".join(archived)
    assert [runtime.reader.start_offset(p) for p in (0, 3)] == [runtime.reader.end_offset(p) for p in (0, 3)]
    assert all(erasure.done for erasure in memory.erasures())
    rebuild(runtime)
    assert (texts(memory), problems(deployment)) == (["Kept"], [])


@pytest.mark.parametrize("step", ["_open_next_epoch", "_await_partitions", "_move_checkpoints_if_done"])
def test_an_interrupted_repartition_is_finished_by_running_it_again(deployment, monkeypatch, step):
    memory = deployment.memory(space_moving(2, 1))
    memory.remember("Before")

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(steps, step, die)
        repartition(deployment.runtime, 2)
    assert repartition(deployment.runtime, 2) == current_epoch(deployment)
    assert memory.remember("After").position.startswith("002.0001.")
    deployment.fold()

    assert (texts(memory), problems(deployment)) == (["Before", "After"], [])


def test_the_dispatcher_lets_writers_go_on_if_the_command_dies(deployment):
    runtime, message = deployment.runtime, Message(b"default/alice", b"anything")
    runtime.topics.append_control(steps.EPOCH_CLOSING, vars(current_epoch(deployment)))
    with closing(KafkaWriter(deployment.settings.kafka, timeout=2)) as writer:
        with pytest.raises(Unavailable, match="being repartitioned"):
            writer.append([message])

        deployment.spawn("dispatcher")
        until(lambda: current_epoch(deployment).number == 2)

        assert writer.append([message]) == ["002.0000.0000000000000"]


def test_a_write_that_arrives_after_its_epoch_has_ended_is_not_acknowledged(deployment, monkeypatch):
    with closing(KafkaWriter(deployment.settings.kafka)) as writer:
        reserve = writer._reserve_buffer

        def pause_for_a_repartition(delivery):
            repartition(deployment.runtime, 2)
            reserve(delivery)

        monkeypatch.setattr(writer, "_reserve_buffer", pause_for_a_repartition)
        with pytest.raises(Unavailable, match="repartitioned during this write"):
            writer.append([Message(b"default/alice", b"anything")])


def test_an_embedded_log_is_refused_with_the_cure(deploy, tmp_path):
    deployment = deploy(kafka="", embedded_log=tmp_path / "log.sqlite")
    with pytest.raises(InvalidInput, match="move-to-kafka"):
        repartition(deployment.runtime, 2)
    assert not deployment.runtime.reader.control.state(max_age=0).is_closing


def test_a_stray_does_not_bring_back_what_was_erased_before_it_was_forwarded(deployment):
    space = space_moving(2, 1)
    memory = deployment.memory(space)
    repartition(deployment.runtime, 2)
    produce_on(deployment, 0, says(space, "The code is ZX91"))
    memory.erase_all()
    produce_on(deployment, 0, says(space, "Kept"))

    deployment.fold()
    rebuild(deployment.runtime)

    assert texts(memory, after="latest") == ["Kept"]


def test_lost_tables_a_topic_grown_by_hand_and_an_unforwarded_stray_lose_nothing(deployment):
    space, runtime = space_moving(2, 1), deployment.runtime
    epoch = repartition(runtime, 2)
    produce_on(deployment, 0, says(space, "A stray"))
    runtime.topics.append_control(steps.EPOCH_CLOSING, vars(epoch))
    runtime.topics.grow(3)
    until(lambda: runtime.topics.partition_count(epoch) == 3)
    schema.drop(runtime.database)

    assert repartition(runtime, 4).number == 4
    migrate(runtime)
    deployment.keep_folding()

    assert texts(deployment.memory(space), after="latest") == ["A stray"]


def test_a_fold_that_passed_a_stray_while_its_epoch_closed_goes_on(deployment):
    space, runtime = space_moving(2, 1), deployment.runtime
    epoch = repartition(runtime, 2)
    offset = produce_on(deployment, 0, says(space, "A stray"))
    checkpoint, batch = runtime.tree_projection.checkpoint(0), runtime.reader.read(epoch, 0, 0, offset + 1)
    produce_on(deployment, 0, says(space_moving(2, 0), "After it"))
    runtime.topics.append_control(steps.EPOCH_CLOSING, vars(epoch))
    steps._open_next_epoch(runtime, epoch, 4)
    runtime.tree_projection.apply(checkpoint, batch)

    assert repartition(runtime, 4) == current_epoch(deployment)
    deployment.keep_folding()
    assert texts(deployment.memory(space), after="latest") == ["A stray"]


def test_a_long_transaction_only_delays_the_move_to_the_next_epoch(deployment):
    runtime, epoch = deployment.runtime, current_epoch(deployment)
    runtime.topics.append_control(steps.EPOCH_CLOSING, vars(epoch))
    steps._open_next_epoch(runtime, epoch, 2)

    with runtime.database.read():
        steps._move_checkpoints_if_done(runtime)
    assert current_epoch(deployment) == epoch

    assert repartition(runtime, 2) == current_epoch(deployment)
