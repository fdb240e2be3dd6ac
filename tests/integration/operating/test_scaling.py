import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx

from support.deployment import kill, logged, serving
from support.waiting import until
from treemem_core.projections.tree import TreeProjection
from treemem_workers.jobs import fold

WAITS = "SELECT pid FROM pg_locks WHERE relation = 'journal'::regclass AND NOT granted"


def test_a_paused_worker_loses_its_partition_and_does_no_harm_when_it_wakes(deployment):
    memory, dispatcher = deployment.memory(), deployment.spawn("dispatcher")
    first = memory.remember("first", key="k")
    with deployment.connect() as blocker:
        # The journal is written late, so the worker stalls holding its partition's lock and checkpoint.
        blocker.execute("LOCK TABLE journal IN SHARE MODE")
        paused = deployment.spawn("worker", "--queues", "fold")
        until(lambda: deployment.sql(WAITS))
        os.killpg(paused.pid, signal.SIGSTOP)
    other = deployment.spawn("worker", "--queues", "fold")

    assert first.wait() == "applied"
    assert logged(dispatcher, "a silent worker was cut off from Postgres")

    kill(other)
    os.killpg(paused.pid, signal.SIGCONT)
    assert memory.remember("second", key="k").wait() == "applied"
    assert [node.text for node in memory.history(first.id)] == ["first", "second"]


def test_a_worker_that_is_slow_but_alive_keeps_its_lock(deployment, monkeypatch):
    monkeypatch.setattr("treemem_core.store.database.LEASE_SECONDS", 4)
    database = deployment.runtime.database
    age = "SELECT now() - %s > interval '5 s'"
    with database.lock("fold:0"):
        ((started,),) = deployment.sql("SELECT now()")
        until(lambda: database.terminate_stale_sessions() or deployment.sql(age, started)[0][0])

        with database.lock("fold:0") as taken:
            assert not taken


def test_sigterm_lets_a_worker_commit_its_batch_and_the_api_answer_its_request(deployment):
    api, dispatcher = deployment.spawn("api", "--port", "0"), deployment.spawn("dispatcher")
    url, headers = logged(api, "api ready")["url"], {"Authorization": f"Bearer {deployment.token}"}
    claim = {"space": "alice", "task": "t", "key": "k", "attempt": "1"}
    with ThreadPoolExecutor() as pool, deployment.connect() as blocker:
        blocker.execute("LOCK TABLE journal IN SHARE MODE")
        worker = deployment.spawn("worker", "--queues", "fold")
        logged(worker, "worker ready")
        waiting = pool.submit(httpx.post, f"{url}/v1/claim", json=claim, headers=headers, timeout=120)
        until(lambda: deployment.sql(WAITS))
        for role in (api, worker, dispatcher):
            role.terminate()
        assert dispatcher.wait() == 0
        assert worker.poll() is None
        blocker.rollback()

        assert waiting.result().json()["won"]
    assert (worker.wait(), api.wait()) == (0, 0)


def test_a_busy_partition_goes_to_the_back_of_the_queue_after_its_turn(deploy, monkeypatch):
    deployment = deploy(partitions=2)
    runtime, memory = deployment.runtime, deployment.memory()
    spaces = {memory.space(name).remember("note").position.partition_number: name for name in "abcdefgh"}
    with memory.batch():
        for _ in range(300):
            memory.space(spaces[0]).remember("note")
    queue, slices = [0, 1], []
    small = TreeProjection(
        runtime.database, runtime.reader, runtime.topics, runtime.writer, batch_records=100
    )
    monkeypatch.setattr(fold, "SLICE_SECONDS", 0)
    monkeypatch.setattr(type(runtime), "tree_projection", small)
    monkeypatch.setattr(runtime.job_queue, "enqueue", lambda job, *arguments: queue.extend(arguments))

    while queue:
        slices.append(queue.pop(0))
        fold.fold(runtime, slices[-1])

    assert slices == [0, 1, 0, 0, 0]


def test_a_write_through_one_api_is_read_through_another(deployment):
    with serving(deployment.keep_folding().runtime) as second:
        one, other = deployment.memory(), deployment.memory(url=second)
        for number in range(10):
            written = one.remember(f"note {number}", key="k")

            assert [hit.text for hit in other.recall("note", after=written.position)] == [f"note {number}"]
            one, other = other, one
