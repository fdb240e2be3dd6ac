"""Finds every partition's checkpoint in the database that serves it."""

from collections.abc import Iterator

from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_core.store.checkpoints import Checkpoint


def served_checkpoints(runtime: Runtime) -> Iterator[tuple[Runtime, Checkpoint]]:
    """Yields each partition's checkpoint, with the runtime of its home. Raises `NotHeld` if that lacks it."""
    placement = runtime.placement()
    for name in placement.by_database():
        home = runtime.on(name)
        with home.database.read() as connection:
            found = checkpoints.every(connection)
        for checkpoint in found:
            if placement.home_of(checkpoint.partition % placement.partitions) == name:
                yield home, checkpoint.require_held()
