"""The fold job: brings one partition up to date, then follows all of them if little is left."""

import time

from treemem_core.projections.follow import follow
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.search import SEARCH
from treemem_events.reader import BATCH_RECORDS

SLICE_SECONDS = 1.0


def lock_name(partition: int) -> str:
    """Returns the name of the lock that a worker holds while it folds a partition."""
    return f"fold:{partition}"


def fold(runtime: Runtime, partition: int) -> None:
    """Folds for a time slice, then queues itself again, so that a busy partition cannot starve the others."""
    deadline = time.monotonic() + SLICE_SECONDS
    made_progress = False

    def on_progress(_offsets: int) -> None:
        nonlocal made_progress
        made_progress = True
        _enqueue_search(runtime)

    with runtime.database.lock(lock_name(partition)) as acquired:
        if not acquired:
            return
        runtime.tree_projection.catch_up(partition, SLICE_SECONDS, on_progress)
    # Looking again only after the lock is free also covers the requests that found it taken.
    lags, served = _lags(runtime), {partition}
    if made_progress and sum(lags) < BATCH_RECORDS and time.monotonic() < deadline:
        served.update(_follow_free_partitions(runtime, len(lags), deadline))
        lags = _lags(runtime)
    for number in sorted(served):
        if lags[number] > 0:
            runtime.enqueue("fold", number)


def _follow_free_partitions(runtime: Runtime, partitions: int, deadline: float) -> list[int]:
    """Follows every partition that no other worker has locked, and returns which those were."""
    with runtime.database.locks([lock_name(number) for number in range(partitions)]) as locks:
        locked = [one for one in _checkpoints(runtime) if one.is_held and lock_name(one.partition) in locks]
        if not any(one.stopped or one.ready_at == checkpoints.UNKNOWN for one in locked):
            for _ in follow(runtime.tree_projection, runtime.reader, locked, deadline):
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
