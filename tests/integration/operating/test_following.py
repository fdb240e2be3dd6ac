import time
from dataclasses import replace
from datetime import timedelta
from unittest import mock

import pytest

from treemem import Halted, Memory
from treemem_core.projections import follow as following
from treemem_core.projections.verify import verify
from treemem_core.store import checkpoints
from treemem_workers.jobs import fold

NAMES = [f"user-{number}" for number in range(12)]
COMMITS = "SELECT count(DISTINCT xmin::text) FROM journal"


@pytest.fixture
def deployment(deploy, monkeypatch):
    monkeypatch.setattr(following, "IDLE_SECONDS", 1)
    monkeypatch.setattr(fold, "SLICE_SECONDS", 120)
    deployment = deploy(partitions=4)
    deployment.enqueued = []
    monkeypatch.setattr(deployment.runtime.job_queue, "enqueue", lambda *job: deployment.enqueued.append(job))
    return deployment


def write(deployment, text="note"):
    memory = deployment.memory()
    with memory.batch():
        receipts = [memory.space(name).remember(text, key="k") for name in NAMES]
    assert {receipt.position.partition_number for receipt in receipts} == {0, 1, 2, 3}


def folded(deployment):
    with deployment.runtime.database.read() as connection:
        return checkpoints.every(connection)


def follow(deployment, held=None):
    runtime = deployment.runtime
    return following.follow(
        runtime.tree_projection,
        runtime.reader,
        held or folded(deployment),
        time.monotonic() + 120,
        runtime.fold_pause,
    )


def versions(deployment):
    return [version for (version,) in deployment.sql("SELECT version FROM nodes WHERE key = 'k'")]


def test_records_of_all_partitions_commit_together_as_they_arrive(deployment):
    write(deployment)
    time_slice = follow(deployment)
    next(time_slice)
    assert (versions(deployment), deployment.sql(COMMITS)) == ([1] * 12, [(1,)])

    write(deployment, "again")
    list(time_slice)
    write(deployment, "and in another slice")
    list(follow(deployment))

    assert versions(deployment) == [3] * 12
    assert [verdict.problem for verdict in verify(deployment.runtime, None)] == [None] * 12


def test_if_one_checkpoint_has_been_moved_nothing_of_the_step_commits(deployment):
    write(deployment)
    stale = folded(deployment)
    deployment.runtime.tree_projection.catch_up(2)
    before = folded(deployment), versions(deployment)

    assert list(follow(deployment, stale)) == []
    assert (folded(deployment), versions(deployment)) == before


def test_a_partition_whose_last_record_is_another_is_not_followed(deployment):
    write(deployment)
    deployment.fold()
    write(deployment, "again")
    held = [replace(one, last_time=one.last_time - timedelta(seconds=1)) for one in folded(deployment)]

    assert list(follow(deployment, held)) == []
    assert versions(deployment) == [1] * 12


@pytest.mark.parametrize("slow", [Memory.erase_all, lambda memory: memory.observe("word " * 300_000)])
def test_what_takes_long_is_left_to_its_own_partition_s_turn(deployment, slow):
    slow(deployment.memory())

    assert list(follow(deployment)) == []
    assert deployment.sql(COMMITS) == [(0,)]


def test_a_checkpoint_that_a_rebuild_holds_is_not_waited_for(deployment):
    write(deployment)
    with deployment.runtime.database.write() as connection:
        checkpoints.lock(connection, 2)

        assert list(follow(deployment)) == []


def test_a_trimmed_partition_is_left_to_its_own_turn(deployment):
    write(deployment)
    deployment.fold()
    for checkpoint in folded(deployment):
        deployment.runtime.topics.trim(checkpoint.partition, checkpoint.next_offset)
    write(deployment, "again")

    fold.fold(deployment.runtime, 0)

    assert [job for job in deployment.enqueued if job[0] == "fold"] == [
        ("fold", 1),
        ("fold", 2),
        ("fold", 3),
    ]


def test_one_job_folds_every_partition_that_no_other_worker_holds(deployment):
    write(deployment)
    database = deployment.runtime.database
    with database.lock(fold.lock_name(3)):
        assert database.locked([*map(fold.lock_name, range(4))]) == ["fold:3"]
        fold.fold(deployment.runtime, 0)

    assert [checkpoint.next_offset > 0 for checkpoint in folded(deployment)] == [True, True, True, False]
    assert database.locked([*map(fold.lock_name, range(4))]) == []


def test_a_long_backlog_is_left_for_all_workers_to_share(deployment, monkeypatch):
    monkeypatch.setattr(fold, "BATCH_RECORDS", 3)
    write(deployment)

    fold.fold(deployment.runtime, 0)

    assert [checkpoint.next_offset > 0 for checkpoint in folded(deployment)] == [True, False, False, False]


@pytest.fixture
def paused(deployment, monkeypatch):
    """Folds one write to each space in a slice whose deadline then passes, and writes to each again."""
    monkeypatch.setattr(following, "_RESUMABLE_SECONDS", 120)
    write(deployment)
    runtime, deadline = deployment.runtime, time.monotonic() + 120
    time_slice = following.follow(
        runtime.tree_projection, runtime.reader, folded(deployment), deadline, runtime.fold_pause
    )
    next(time_slice)
    with mock.patch.object(following, "time", mock.Mock(monotonic=lambda: deadline)):
        list(time_slice)
    runtime.fold_pause.since = time.monotonic()
    write(deployment, "again")


def test_after_a_pause_the_next_job_follows_every_partition_without_catching_up(deployment, paused):

    fold.fold(deployment.runtime, 0)

    assert (versions(deployment), deployment.sql(COMMITS)) == ([2] * 12, [(2,)])
    assert not deployment.runtime.fold_pause.is_recent


def test_a_checkpoint_that_has_changed_during_a_pause_is_checked_against_the_log(deployment, paused):
    deployment.sql("UPDATE checkpoints SET last_time = last_time - interval '1 second'")

    fold.fold(deployment.runtime, 0)

    assert versions(deployment) == [1] * 12
    assert deployment.enqueued == [("fold", partition) for partition in range(4)]


def test_a_worker_does_not_go_on_if_a_newer_release_has_migrated_during_its_pause(deployment, paused):
    deployment.sql("INSERT INTO migrations (version) VALUES (1000)")

    with pytest.raises(Halted, match="upgrade treemem"):
        fold.fold(deployment.runtime, 0)

    assert versions(deployment) == [1] * 12
