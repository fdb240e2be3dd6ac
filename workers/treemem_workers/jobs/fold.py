"""The fold job: brings one partition up to date, then follows all of them if little is left."""

import time

from treemem_core.projections.follow import follow
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, schema
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.search import SEARCH
from treemem_events.reader import BATCH_RECORDS

SLICE_SECONDS = 1.0


def lock_name(partition: int) -> str:
    """Returns the name of the lock that a worker holds while it folds a partition."""
    return f"fold:{partition}"


def fold(runtime: Runtime, partition: int) -> None:
    """Folds for a time slice, then queues itself again, so that a busy partition cannot starve the others."""
    deadline, served = time.monotonic() + SLICE_SECONDS, {partition}
    if runtime.fold_pause.is_recent:
        should_follow = True  # Going straight on saves a busy log a gap of several commits in every second.
    else:
        with runtime.database.lock(lock_name(partition)) as acquired:
            if not acquired:
                return
            made_progress = _catch_up(runtime, partition)
        should_follow = made_progress and sum(_lags(runtime)) < BATCH_RECORDS and time.monotonic() < deadline
    if should_follow:
        served.update(_follow_free_partitions(runtime, deadline))
    # Looking again only after the locks are free also covers the requests that found them taken.
    lags = _lags(runtime)
    behind = [number for number in sorted(served) if lags[number] > 0]
    if runtime.fold_pause.is_recent and sum(lags) < BATCH_RECORDS:
        runtime.enqueue("fold", behind[0] if behind else partition)  # That one job follows them all.
    else:
        for number in behind:
            runtime.enqueue("fold", number)


def _catch_up(runtime: Runtime, partition: int) -> bool:
    """Folds one partition for at most a time slice, and returns whether there was anything to fold."""
    made_progress = False

    def on_progress(_offsets: int) -> None:
        nonlocal made_progress
        made_progress = True
        _enqueue_search(runtime)

    runtime.tree_projection.catch_up(partition, SLICE_SECONDS, on_progress)
    return made_progress


def _follow_free_partitions(runtime: Runtime, deadline: float) -> list[int]:
    """Follows every partition that no other worker has locked, and returns which those were."""
    with runtime.database.read() as connection:
        schema.require_current(connection, runtime.database)
        epoch = checkpoints.every(connection)[0].epoch
    runtime.topics.check(epoch)
    with runtime.database.locks([lock_name(number) for number in range(epoch.partitions)]) as locks:
        locked = [one for one in _checkpoints(runtime) if one.is_held and lock_name(one.partition) in locks]
        if any(one.stopped or one.ready_at == checkpoints.UNKNOWN for one in locked):
            runtime.fold_pause.end()
        else:
            for _ in follow(runtime.tree_projection, runtime.reader, locked, deadline, runtime.fold_pause):
                _enqueue_search(runtime)
    return [checkpoint.partition for checkpoint in locked]


def _enqueue_search(runtime: Runtime) -> None:
    """Wakes search at once. The graph works in larger batches, when the dispatcher or a read asks for it."""
    runtime.enqueue(SEARCH)


def _checkpoints(runtime: Runtime) -> list[Checkpoint]:
    with runtime.database.read() as connection:
        return checkpoints.every(connection)


def _lags(runtime: Runtime) -> list[int]:
    """Returns how many records each partition has yet to fold in this database."""
    all_checkpoints = _checkpoints(runtime)
    ends = runtime.reader.epoch_ends(all_checkpoints[0].epoch)
    return [ends[one.partition] - one.next_offset if one.is_held else 0 for one in all_checkpoints]
