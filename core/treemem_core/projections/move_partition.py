"""Moves a partition's rows to another database, while agents write and read.

The rows are not copied. They are folded again from the log, so the move needs no transaction that spans
two databases, and works even if the old one is lost:

1. The partition is folded into a second schema in its new home. Only the vectors come from the old one.
2. The new home adopts those rows. Both databases now hold the partition, and both go on folding it.
3. The control topic names the new home, and within a lease every API reads from there.
4. The old home deletes its rows.

If the command dies on the way, upkeep deletes whichever copy the control topic does not name.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from treemem_core.projections.parallel import SchemaFiller
from treemem_core.projections.rebuild import rebuild_lock, second_schema, seed
from treemem_core.runtime import Runtime
from treemem_core.settings import database_variable
from treemem_core.store import checkpoints, partitions, schema
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import Database
from treemem_events.control import LEASE_SECONDS
from treemem_events.epochs import Epoch
from treemem_events.placement import PARTITION_MOVED
from treemem_schemas.errors import Conflict, Halted, InvalidInput, Unavailable

_UPKEEP_WAIT_SECONDS = 600


def move_partition(runtime: Runtime, partition: int, to: str, on_notice: Callable[[str], object]) -> str:
    """Makes a database a partition's home, and returns the name of the former one. It is safe to run again.

    `on_notice` is told if the former home cannot be used, and so keeps its rows for now.
    """
    epoch, former = _check_request(runtime, partition, to)
    target = runtime.on(to)
    with ExitStack() as locks:
        locks.enter_context(rebuild_lock(target.database))
        source = _usable_source(runtime, partition, former, on_notice) if former != to else None
        if source:
            locks.enter_context(rebuild_lock(source.database))
        if _check_request(runtime, partition, to) != (epoch, former):
            raise Conflict(f"partition {partition} has just been moved or split; try again")
        locks.enter_context(_upkeep_lock(target.database, partition))
        if not _checkpoint_in(target, epoch, partition).is_held:
            if source:
                _require_log_is_whole(source, _checkpoint_in(source, epoch, partition))
            _fold_into(target, epoch, partition, source)
        if former == to:
            return former
        if source:
            locks.enter_context(_upkeep_lock(source.database, partition))
        target.tree_projection.catch_up(partition)
        runtime.topics.append_control(PARTITION_MOVED, {"partition": partition, "database": to})
        time.sleep(2 * LEASE_SECONDS)  # until every API has heard, and has answered the reads that it began
        if source:
            release_if_moved(source, partition)
    return former


def release_if_moved(runtime: Runtime, partition: int) -> bool:
    """Deletes the runtime's rows of a partition if its home is another database, and returns whether it is.

    The caller holds the partition's upkeep lock. Raises `Unavailable`, and deletes nothing, unless the home
    is seen to hold the partition.
    """
    home = runtime.reader.control.state(max_age=0).placement.home_of(partition)
    if home == runtime.database_name:
        return False
    runtime.topics.check(runtime.on(home).tree_projection.checkpoint(partition).epoch)
    with runtime.database.write() as connection:
        partitions.release(connection, partition)
    return True


def _check_request(runtime: Runtime, partition: int, to: str) -> tuple[Epoch, str]:
    """Returns the log's epoch and the partition's home. Raises `InvalidInput` if either end is unknown."""
    if to not in (names := runtime.settings.database_names):
        raise InvalidInput(
            f"there is no database {to!r}; there is {', '.join(names)}. "
            f"To add it, set {database_variable(to)} for every role, and run `treemem migrate`"
        )
    state = runtime.reader.control.state(max_age=0)
    epoch = state.epoch or runtime.reader.require_epoch()
    if not 0 <= partition < epoch.partitions:
        raise InvalidInput(f"there is no partition {partition}; the log has 0 to {epoch.partitions - 1}")
    return epoch, state.placement.home_of(partition)


def _usable_source(
    runtime: Runtime, partition: int, name: str, on_notice: Callable[[str], object]
) -> Runtime | None:
    """Returns the runtime of the partition's present home, or None if that cannot serve it."""
    source = runtime.on(name)
    try:
        source.tree_projection.checkpoint(partition)
    except Unavailable as error:
        on_notice(
            f"The move goes on without the database {name!r}, so the vectors are computed again: {error}"
        )
        return None
    return source


def _checkpoint_in(runtime: Runtime, epoch: Epoch, partition: int) -> Checkpoint:
    """Returns a partition's checkpoint in the runtime's database, which has to be up to date."""
    if not (found := checkpoints.every_or_none(runtime.database)):
        raise Halted(f"the database {runtime.database_name!r} lacks its tables; run `treemem migrate`")
    if found[0].epoch != epoch:
        raise Conflict(
            f"the database {runtime.database_name!r} is not in the log's present epoch; "
            "let a repartition finish, or run `treemem rebuild`"
        )
    return found[partition]


def _require_log_is_whole(source: Runtime, checkpoint: Checkpoint) -> None:
    try:
        source.tree_projection.check(checkpoint)
    except Halted as error:
        raise Halted(f"{error}. The database may hold the only copy, so it was not moved") from None


def _fold_into(target: Runtime, epoch: Epoch, partition: int, source: Runtime | None) -> None:
    """Folds a partition beside the target's live tables, and has them adopt it."""
    with second_schema(target.database) as fresh:
        seed(target, fresh, epoch, [partition])
        if source:
            partitions.copy_from(source.database, fresh, partition, "set_aside")
        filler = SchemaFiller(target, fresh)
        filler.catch_up(epoch, [partition], None)
        if source:
            for table in ("embedders", "vectors"):
                partitions.copy_from(source.database, fresh, partition, table)
        filler.catch_up(epoch, [partition], None)
        with target.database.write() as connection:
            partitions.adopt(connection, fresh, partition)
        schema.drop(fresh)


@contextmanager
def _upkeep_lock(database: Database, partition: int) -> Iterator[None]:
    """Waits for a partition's upkeep to end, and keeps the next from starting."""
    deadline = time.monotonic() + _UPKEEP_WAIT_SECONDS
    while time.monotonic() < deadline:
        with database.lock(f"upkeep:{partition}") as acquired:
            if acquired:
                yield
                return
        time.sleep(0.1)
    raise Unavailable(f"upkeep is still running on partition {partition}; try again later")
