"""Works out which positions the fold has to pass before a read, and whether it has."""

from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_core.store.checkpoints import Checkpoint, NotHeld
from treemem_events.epochs import Epoch
from treemem_events.routing import partition_of
from treemem_schemas.errors import Halted, InvalidInput, Unavailable
from treemem_schemas.position import Position

_NEXT_EPOCH = "timed out waiting for the fold to enter the log's next epoch; is a dispatcher running?"


class NotYet(Unavailable):
    """What a read is waiting for has not happened. The caller gets this error if the time runs out."""


class LogEnd:
    """Finds once where the log ends for one space or a whole database, so that a read's target stays put."""

    def __init__(self, runtime: Runtime, tenant: str, key: str | None) -> None:
        self._runtime, self._tenant, self._key = runtime, tenant, key
        self._former_ends: list[Position] | None = None
        self._ends: list[Position] | None = None

    def positions(self) -> list[Position]:
        """Returns the last position of each partition that matters. Raises `NotYet` until they can be known.

        After a repartition, a write may lie on a space's former partition, from where the fold forwards it.
        So the fold first has to pass what those partitions hold.
        """
        if self._ends is not None:
            return self._ends
        with self._runtime.database.for_tenant(self._tenant).read() as connection:
            by_partition = checkpoints.every(connection)
        epoch = by_partition[0].epoch
        own = checkpoints_of_key(self._key, by_partition) if self._key else by_partition
        for checkpoint in own:
            _require_running(checkpoint)
        history = self._runtime.reader.history(epoch)
        if self._former_ends is None:
            if self._key:
                former = history.former_partitions(epoch, self._key.encode())
            else:
                former = list(range(max((one.partitions for one in history.epochs_before(epoch)), default=0)))
            self._former_ends = self._last_positions(epoch, former)
        for position in self._former_ends:
            self._require_folded_at_home(by_partition, position)
        self._ends = self._last_positions(epoch, [checkpoint.partition for checkpoint in own])
        return self._ends

    def _require_folded_at_home(self, by_partition: list[Checkpoint], position: Position) -> None:
        """Waits for a position on a former partition, which may be in another database by now."""
        if not by_partition[position.partition_number].is_held:
            home = self._runtime.home_of(position.partition_number)
            with home.database.for_tenant(self._tenant).read() as connection:
                by_partition = checkpoints.every(connection)
        require_folded(self._runtime, by_partition, position)

    def _last_positions(self, epoch: Epoch, partitions: list[int]) -> list[Position]:
        if not partitions:
            return []
        reader, span = self._runtime.reader, range(min(partitions), max(partitions) + 1)
        ends = dict(zip(span, reader.uncommitted.end_offsets(span), strict=True))
        state = reader.control.state()
        if state.is_closing or state.history.growth_after(epoch):
            raise NotYet(_NEXT_EPOCH)
        return [
            Position.of(epoch.number, partition, ends[partition] - 1)
            for partition in partitions
            if ends[partition]
        ]


def checkpoints_of_key(key: str, by_partition: list[Checkpoint]) -> list[Checkpoint]:
    """Returns a list of the one checkpoint whose partition has the space with this stream key."""
    return [by_partition[partition_of(key.encode(), len(by_partition))]]


def require_held(relevant: list[Checkpoint]) -> list[Checkpoint]:
    """Returns the checkpoints. Raises `NotYet` if one has been moved, as this process will soon learn."""
    try:
        return [checkpoint.require_held() for checkpoint in relevant]
    except NotHeld as error:
        raise NotYet(str(error)) from None


def ready_positions(relevant: list[Checkpoint]) -> list[Position]:
    """Returns the positions that the fold has to pass before these partitions' rows can be trusted.

    Raises `Halted` if the fold has stopped on one of them.
    """
    for checkpoint in relevant:
        _require_running(checkpoint)
    if any(checkpoint.ready_at == checkpoints.UNKNOWN for checkpoint in relevant):
        raise NotYet("Postgres may have been restored, and no fold worker has looked at it since")
    return [
        Position.of(one.epoch.number, one.partition, one.ready_at - 1) for one in relevant if one.ready_at
    ]


def any_stale(runtime: Runtime, epoch: Epoch, positions: list[Position]) -> bool:
    """Tells whether one of these positions was given to a writer that missed a repartition."""
    old = [position for position in positions if position.epoch < epoch.number]
    return bool(old) and any(map(runtime.reader.history(epoch).is_stale, old))


def require_folded(runtime: Runtime, by_partition: list[Checkpoint], position: Position) -> None:
    """Raises `NotYet` until the fold has passed a position, unless another database has its partition."""
    epoch = by_partition[0].epoch
    if position.epoch > epoch.number:
        state = runtime.reader.control.settled()
        if state.epoch and state.history.growth_after(epoch) and position.epoch <= state.epoch.number:
            raise NotYet(_NEXT_EPOCH)
    if position.partition_number >= len(by_partition) or position.epoch > epoch.number:
        raise InvalidInput(f"the position {position} is not of this log")
    checkpoint = by_partition[position.partition_number]
    if checkpoint.is_held and not checkpoint.has_passed(position):
        _require_running(checkpoint)
        raise NotYet(
            f"timed out waiting for the fold to pass {position}; it is at offset {checkpoint.next_offset}. "
            "Check that the dispatcher and a fold worker are running, or read with stale_ok"
        )


def _require_running(checkpoint: Checkpoint) -> None:
    if checkpoint.stopped:
        raise Halted(
            f"the fold has stopped: {checkpoint.stopped}. Until an operator acts, read with stale_ok"
        )
