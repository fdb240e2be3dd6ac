"""The fold job: brings one partition up to date."""

from treemem_core.runtime import Runtime
from treemem_core.store import extract_queue

TURN_SECONDS = 1.0


def fold(runtime: Runtime, partition: int) -> None:
    """Works for a turn, then goes to the back of the queue, so a busy partition cannot starve the others."""
    with runtime.database.lock(f"fold:{partition}") as held:
        if not held:
            return
        reached = runtime.projector.catch_up(partition, TURN_SECONDS)
    # Looking only after the lock is free also covers the nudges that found it taken.
    if reached < runtime.reader.end(partition):
        runtime.nudges.send("fold", partition)
    if runtime.settings.embedder:
        runtime.nudges.send("embed")
    with runtime.database.read() as connection:
        hurried = extract_queue.any_hurried(connection)
    if hurried:  # the dispatcher sees to the rest
        runtime.nudges.send("extract")
