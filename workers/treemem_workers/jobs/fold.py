"""The fold job: brings one partition up to date, then follows all of them if little is left."""

import time

from treemem_core.projections.follow import IDLE_SECONDS, follow
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, extract_queue
from treemem_core.store.checkpoints import Checkpoint
from treemem_events.reader import BATCH_RECORDS

TURN_SECONDS = 1.0


def lock_of(partition: int) -> str:
    return f"fold:{partition}"


def fold(runtime: Runtime, partition: int) -> None:
    """Works for a turn, then goes to the back of the queue, so a busy partition cannot starve the others."""
    deadline, progress = time.monotonic() + TURN_SECONDS, list[int]()
    with runtime.database.lock(lock_of(partition)) as held:
        if not held:
            return
        runtime.tree_projection.catch_up(partition, TURN_SECONDS, progress.append)
    # Looking only after a lock is free also covers the nudges that found it taken.
    lags, mine = _lags(runtime), [partition]
    if progress:
        _hand_on(runtime)
        if sum(lags) < BATCH_RECORDS and time.monotonic() < deadline:
            mine += _follow(runtime, len(lags), deadline)
            lags = _lags(runtime)
    for behind in dict.fromkeys(number for number in mine if lags[number] > 0):
        runtime.job_queue.send("fold", behind)


def _follow(runtime: Runtime, partitions: int, deadline: float) -> list[int]:
    """Returns the partitions that it held."""
    with runtime.database.locks([lock_of(number) for number in range(partitions)]) as locks:
        held = [checkpoint for checkpoint in _checkpoints(runtime) if lock_of(checkpoint.partition) in locks]
        if not any(one.stopped or one.ready_at == checkpoints.UNKNOWN for one in held):
            handed_on, owed = time.monotonic(), False
            for _ in follow(runtime.tree_projection, runtime.reader, held, deadline):
                if not (owed := time.monotonic() < handed_on + IDLE_SECONDS):
                    _hand_on(runtime)
                    handed_on = time.monotonic()
            if owed:
                _hand_on(runtime)
    return [checkpoint.partition for checkpoint in held]


def _hand_on(runtime: Runtime) -> None:
    if runtime.settings.embedder:
        runtime.job_queue.send("embed")
    with runtime.database.read() as connection:
        hurried = extract_queue.any_hurried(connection)
    if hurried:  # the dispatcher sees to the rest
        runtime.job_queue.send("extract")


def _checkpoints(runtime: Runtime) -> list[Checkpoint]:
    with runtime.database.read() as connection:
        return checkpoints.every(connection)


def _lags(runtime: Runtime) -> list[int]:
    folded = _checkpoints(runtime)
    ends = runtime.reader.end_offsets(range(len(folded)))
    return [end - checkpoint.next_offset for checkpoint, end in zip(folded, ends, strict=True)]
