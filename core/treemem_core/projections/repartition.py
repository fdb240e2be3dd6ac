"""Gives the log more partitions while it is being written to.

The control topic and the checkpoints record how far that has got, so any process can go on from there:

1. The epoch is marked as closing. Within a lease, every writer and every fold waits for the next one.
2. The topic grows, and the next epoch is opened with the offsets at which the two meet.
3. Once the fold has reached the end of the old epoch, the checkpoints move to the new one.
"""

import time
from contextlib import ExitStack, suppress
from dataclasses import asdict

from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_core.store.checkpoints import Checkpoint
from treemem_events.control import LEASE_SECONDS
from treemem_events.epochs import EPOCH_CLOSING, Epoch, Growth
from treemem_events.placement import MAIN_DATABASE
from treemem_schemas.errors import Conflict, Halted, InvalidInput, Unavailable

# The margin allows for clocks that run at slightly different rates.
_CLOSING_SECONDS = LEASE_SECONDS * 1.1
_LOCK = "repartition"
_LISTING_SECONDS = 10.0


def repartition(runtime: Runtime, partition_count: int) -> Epoch:
    """Grows the log to this many partitions, and returns the epoch that has them. It is safe to run again."""
    with ExitStack() as locks:
        for one in runtime.on_each_database():
            if len(locks.enter_context(one.database.locks([_LOCK, "rebuild"]))) < 2:
                raise Conflict("a rebuild or another repartition is running; try again when it has ended")
        while True:
            state = runtime.reader.control.state(max_age=0)
            epoch = state.epoch or runtime.reader.require_epoch()
            if (actual := runtime.topics.partition_count(epoch)) > partition_count:
                raise InvalidInput(f"the topic has {actual} partitions, and Kafka cannot take any away")
            # If the topic was grown by hand, the number that it has gets an epoch of its own first.
            next_count = partition_count if actual == epoch.partitions else actual
            if not state.is_closing:
                if actual == epoch.partitions:
                    for one in runtime.on_each_database():
                        _fold_into(one, epoch)
                    if actual == partition_count:
                        return epoch
                    if not state.placement.keeps_spaces_at_home(partition_count):
                        raise InvalidInput(
                            "the partitions are in several databases, so their new number must be a multiple "
                            f"of {epoch.partitions}"
                        )
                    runtime.topics.grow(partition_count, validate_only=True)
                runtime.topics.append_control(EPOCH_CLOSING, asdict(epoch))
            _open_next_epoch(runtime, epoch, next_count)


def continue_repartition(runtime: Runtime, current: list[Checkpoint]) -> list[Checkpoint]:
    """Takes the next step of a repartition if one is due, and returns the checkpoints after that.

    If the command died while the epoch was closing, this opens the next one with the partitions that the
    topic has, so that writers go on.
    """
    state = runtime.reader.control.state()
    if state.is_closing and state.epoch:
        with runtime.on(MAIN_DATABASE).database.lock(_LOCK) as acquired:
            if acquired:
                _open_next_epoch(runtime, state.epoch, state.epoch.partitions)
    elif state.history.growth_after(current[0].epoch):
        _move_checkpoints_if_done(runtime)
        return checkpoints.every_or_none(runtime.database)
    return current


def _open_next_epoch(runtime: Runtime, closing: Epoch, partition_count: int) -> None:
    """Waits until no writer or fold can have missed that an epoch is closing, and then opens the next one."""
    time.sleep(_CLOSING_SECONDS)
    reader, partitions = runtime.reader, range(closing.partitions)
    history = reader.control.state(max_age=0).history
    if history.growth_after(closing):
        return
    # Lost tables must not stop the log's repair.
    current = [c for one in runtime.on_each_database() for c in checkpoints.every_or_none(one.database)]
    # Nothing beyond a checkpoint has been trimmed, and no fold has passed a record of the next epoch.
    current.sort(key=lambda one: one.next_offset)
    folded = {one.partition: one.next_offset for one in current if one.epoch == closing and one.is_held}
    starts = [max(folded.get(p, 0), history.start(closing, p), reader.start_offset(p)) for p in partitions]
    if runtime.topics.partition_count(closing) < partition_count:
        runtime.topics.grow(partition_count)
    partition_count = _await_partitions(runtime, closing, partition_count)
    ends = reader.uncommitted.end_offsets(partitions)
    runtime.topics.open_epoch(closing.number + 1, partition_count, Growth(closing, starts, ends))
    opened = reader.control.state(max_age=0).epoch
    if opened and runtime.settings.archive:
        with suppress(Unavailable):  # upkeep does this too, and reports an archive that fails
            runtime.archive.save_control(opened)


def _await_partitions(runtime: Runtime, epoch: Epoch, at_least: int) -> int:
    """Waits until Kafka lists at least this many partitions, and returns how many it lists."""
    deadline = time.monotonic() + _LISTING_SECONDS
    while (count := runtime.topics.partition_count(epoch)) < at_least:
        if time.monotonic() > deadline:
            raise Unavailable("Kafka does not list the new partitions yet; run this again")
        time.sleep(0.05)
    return count


def _fold_into(runtime: Runtime, epoch: Epoch) -> None:
    """Folds, beside any workers, until the checkpoints are in this epoch."""
    while (current := checkpoints.every_or_none(runtime.database)) and current[0].epoch != epoch:
        if not runtime.reader.history(epoch).growth_after(current[0].epoch):
            raise Halted("the database follows another topic than the log's; run `treemem rebuild`")
        for checkpoint in current:
            if checkpoint.is_held:
                runtime.tree_projection.catch_up(checkpoint.partition)
        _move_checkpoints_if_done(runtime)


def _move_checkpoints_if_done(runtime: Runtime) -> None:
    """Moves the checkpoints to the next epoch if theirs has ended, and the fold has reached its end."""
    current = checkpoints.every_or_none(runtime.database)
    state = runtime.reader.control.state()
    ended = current[0].epoch
    if not (state.epoch and (growth := state.history.growth_after(ended))):
        return
    held = [one for one in current if one.is_held]
    if any(one.next_offset < growth.ends[one.partition] for one in held):
        return
    if any(one.next_offset > growth.ends[one.partition] for one in held):
        raise Halted(f"the fold has gone past the end of epoch {ended.number}; run `treemem rebuild`")
    epochs = state.history.epochs_through(state.epoch)
    epoch = epochs[epochs.index(ended) + 1]
    if 0 < len(held) < len(current) and epoch.partitions % ended.partitions:
        raise Halted("the topic has grown so that spaces belong in other databases; run `treemem rebuild`")
    starts = [state.history.start(epoch, partition) for partition in range(epoch.partitions)]
    ends = runtime.reader.epoch_ends(epoch)
    with runtime.database.write() as connection:
        checkpoints.move_to_epoch(connection, ended, epoch, starts, ends)
