from itertools import count
from secrets import token_hex

from hypothesis import given, settings
from hypothesis import strategies as st

from support.deployment import cloud_event, kill, logged
from support.sequences import SPACES, sequences
from support.waiting import until
from treemem_core.projections.replay import refold
from treemem_core.projections.tree import Commit
from treemem_core.tree.digest import differences
from treemem_events.codec import encode
from treemem_schemas.events import Entry, Skipped


def test_any_sequence_in_any_batches_gives_the_pure_fold_s_tree_in_postgres(deployment):
    runtime, projector = deployment.runtime, deployment.runtime.tree_projection
    outcomes = set()

    @settings(max_examples=40)
    @given(sequences(), st.lists(st.tuples(st.integers(1, 15), st.booleans()), min_size=1, max_size=6))
    def check(sequence, batching):
        checkpoint = projector.checkpoint(0)
        start, run = checkpoint.next_offset, token_hex(4)
        events = [moved(event, run, start) for event in sequence]
        runtime.writer.append([encode(event, runtime.settings.limits) for event in events])
        end, times = start + len(events), []

        for step in count():
            size, repeated = batching[step % len(batching)]
            batch = runtime.reader.read(checkpoint.epoch, 0, checkpoint.next_offset, end, size)
            assert projector.apply(checkpoint, batch) is Commit.DONE
            if repeated:  # as a second worker would, which read the same checkpoint
                assert projector.apply(checkpoint, batch) is Commit.OVERTAKEN
            times += [(record.position, record.time) for record in batch.records]
            if (checkpoint := projector.checkpoint(0)).next_offset == end:
                break

        entries = [Entry(*when, event) for when, event in zip(times, events, strict=True)]
        for space in (f"{run}-{name}" for name in SPACES):
            pure = refold("default", space, [entry for entry in entries if entry.event.space == space])
            assert differences(deployment.tree(space), pure) == []
            outcomes.update(line.outcome for line in pure.journal)

    check()
    assert outcomes == {"applied", "duplicate", "rejected"}


def moved(event, run, start):
    """The event in a space of this run's own, with a skip's position counted from where the run starts."""
    data = event.data
    if isinstance(data, Skipped):
        data = Skipped(position=f"1.0.{start + data.position.offset}")
    return type(event)(event.id, event.type, event.tenant, f"{run}-{event.space}", event.agent, None, data)


def test_an_event_appended_three_times_across_a_worker_s_restart_is_applied_once(deployment):
    event, memory = cloud_event("alice", key="k", content={"text": "once"}), deployment.memory()
    deployment.spawn("dispatcher")
    worker = deployment.spawn("worker")
    deployment.produce(event, event)
    memory.settle()

    worker.terminate()
    assert worker.wait() == 0
    deployment.produce(event)
    deployment.spawn("worker")

    assert [event.outcome for event in memory.events(after="latest")] == ["applied", "duplicate", "duplicate"]
    assert [(node.text, node.version) for node in memory.nodes()] == [("once", 1)]


def test_a_worker_killed_mid_batch_leaves_nothing_behind_and_another_drains_the_backlog(deployment):
    memory = deployment.memory()
    with memory.batch():
        receipts = [memory.remember(f"note {number}", key=str(number % 100)) for number in range(3000)]

    with deployment.connect() as blocker:
        # The journal is written last, so the worker stalls with its nodes and its checkpoint written.
        blocker.execute("LOCK TABLE journal IN SHARE MODE")
        deployment.spawn("dispatcher")
        first = deployment.spawn("worker")
        waits = "SELECT pid FROM pg_locks WHERE relation = 'journal'::regclass AND NOT granted"
        until(lambda: deployment.sql(waits))
        kill(first)
    assert deployment.sql("SELECT (SELECT count(*) FROM nodes), next_offset FROM checkpoints") == [(0, 0)]

    second = deployment.spawn("worker")

    applied = memory.events(outcome="applied")
    assert [event.position for event in applied] == [receipt.position for receipt in receipts]
    assert [node.version for node in memory.nodes()] == [30] * 100
    assert logged(second, "worker ready")["pid"] != first.pid


def test_lost_and_repeated_job_messages_and_a_second_dispatcher_do_no_harm(deploy):
    deployment = deploy(partitions=4)
    memory, job_queue = deployment.memory(), deployment.runtime.job_queue
    spaces = [memory.space(f"user-{number}") for number in range(8)]
    for space in spaces:
        space.remember("note", key="k")
    for _ in range(2):
        deployment.spawn("dispatcher")
    until(lambda: job_queue.length("fold"))
    with job_queue.celery.connection_for_write() as connection:
        assert connection.default_channel.queue_purge(job_queue.queue_name("fold"))
    for _ in range(20):
        job_queue.celery.send_task("treemem.fold", (0,), queue=job_queue.queue_name("fold"))

    deployment.spawn("worker", "--queues", "fold", "--concurrency", "2")

    assert [[event.outcome for event in space.events()] for space in spaces] == [["applied"]] * 8
