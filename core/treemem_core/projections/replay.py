"""Folds one space straight from the log, with no database."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from treemem_core.projections.large_folds import LargeFold
from treemem_core.projections.spilling import SpillingList
from treemem_core.tree.erasure import after_reset, scrubbed
from treemem_core.tree.fold import fold, skipped_positions
from treemem_core.tree.state import NodeState, SpaceState, Tree
from treemem_events.epochs import Epoch
from treemem_events.reader import LogReader
from treemem_events.routing import partition_of
from treemem_schemas.errors import Halted, InvalidInput, NotFound
from treemem_schemas.events import Entry, Erased, Event, RefilledV2
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event

Moment = Position | datetime


def refold(tenant: str, name: str, entries: Sequence[Entry], until: Moment | None = None) -> Tree:
    """Returns a space's tree as it was at a moment, or at the end of the entries.

    Skips and erasures count even if they were ordered after that moment.
    """
    tree, remaining = after_reset(SpaceState(tenant=tenant, name=name), entries)
    if until is None or not any(isinstance(entry.event.data, Erased) for entry in remaining):
        return fold(tree, _up_to(remaining, until), skipped_positions(remaining))
    final = refold(tenant, name, entries)
    fold(tree, _up_to(scrubbed(final, remaining), until), skipped_positions(remaining))
    for usage in final.usage.values():
        if usage.erased and (node := tree.nodes.get(usage.id)) and node.position < usage.erased:
            tree.nodes[node.id] = replace(node, status="erased")
    return tree


def require_unparked(space: SpaceState) -> None:
    """Raises `Halted` if the space is parked, and says what an operator can do."""
    if space.parked_at:
        raise Halted(
            f"the space {space.name!r} is parked at {space.parked_at}: {space.parked_reason}. An operator "
            "can upgrade and run `treemem rebuild --space`, or pass over the event with `treemem skip`"
        )


def event_id_at(reader: LogReader, position: Position) -> str | None:
    """Returns the id of the event that a writer put at a stale position, or None if it is trimmed."""
    state, partition, offset = reader.control.state(), position.partition_number, position.offset
    if not state.epoch or not reader.start_offset(partition) <= offset < reader.end_offset(partition):
        return None
    epochs = state.history.epochs_through(state.epoch)
    writers_epoch = next(epoch for epoch in epochs if epoch.number == position.epoch)
    for epoch in epochs[epochs.index(writers_epoch) :]:
        end = state.history.end(epoch, partition)
        if end is None or offset < end:
            records = reader.live.read(epoch, partition, offset, offset + 1).records
            for entry in reader.entries(writers_epoch, records):
                return entry.event.id
    return None


def _up_to(entries: Iterable[Entry], until: Moment | None) -> Iterable[Entry]:
    """Yields the entries up to and including a position or a time."""
    for entry in entries:
        if until is not None and (
            entry.time > until if isinstance(until, datetime) else entry.position > until
        ):
            return
        yield entry


class SpaceLog:
    """Reads one space's entries from the log and its archive, and keeps those read so far."""

    def __init__(self, reader: LogReader, epoch: Epoch, tenant: str, name: str) -> None:
        self._reader, self.epoch = reader, epoch
        self.tenant, self.name = tenant, name
        self._key = stream_key(tenant, name).encode()
        self._next_offset = 0
        self.partition = partition_of(self._key, epoch.partitions)
        self.entries = SpillingList(reader.earlier_entries(epoch, [self.partition], self._key))

    def read_to(self, end: int | None = None) -> "SpaceLog":
        """Reads on up to an offset, or to the partition's end, and returns this log."""
        end = self._reader.end_offset(self.partition) if end is None else end
        records = self._reader.scan_key(self.epoch, self.partition, self._key, self._next_offset, end)
        self.entries.extend(self._reader.entries(self.epoch, records))
        self._next_offset = max(self._next_offset, end)
        return self

    def tree(self, until: Moment | None = None) -> Tree:
        """Folds the entries read so far, or those up to a moment."""
        if isinstance(until, Position):
            until = self.locate(until)
            if (until.epoch, until.offset) >= (self.epoch.number, self._next_offset):
                raise NotFound(f"the position {until} is past the end of the log")
        return refold(self.tenant, self.name, self.entries, until)

    def outcomes(self) -> Tree:
        """Folds the entries in bounded memory. The tree tells only how each ended, and what is erased."""
        large = LargeFold(self.tenant, self.name, self.entries, outcomes_only=True)
        return large.fold(large.entries, skipped_positions(large.entries))

    def locate(self, position: Position) -> Position:
        """Returns a position if it can be this space's. For a stale one, returns its event's true one."""
        earlier = self._reader.earlier_epochs(self.epoch)
        epoch = next((one for one in earlier if one.number == position.epoch), self.epoch)
        if position.partition_number != (partition := partition_of(self._key, epoch.partitions)):
            raise InvalidInput(
                f"the position {position} is not of this space, which lives on partition {partition}"
            )
        if not self._reader.history(self.epoch).is_stale(position):
            return position
        event_id = event_id_at(self._reader, position)
        for entry in self.entries:
            if entry.event.id == event_id:
                return entry.position
        raise NotFound(
            f"the position {position} was given to a client that missed a repartition, and its event cannot "
            "be found by it; take a position from `events()`"
        )


def refills(space_log: SpaceLog, nodes: Iterable[NodeState], restores: bool) -> Iterator[Event]:
    """Yields the events that give purged nodes back the content that they had just before the purge.

    A node whose content has since been erased gets none. `restores` also makes each node active again.
    """
    purged_at: dict[Position | None, list[NodeState]] = defaultdict(list)
    for node in nodes:
        purged_at[node.purged].append(node)
    final = space_log.tree()
    past, entries = after_reset(
        SpaceState(tenant=final.space.tenant, name=final.space.name), space_log.entries
    )
    events = []

    def up_to_the_last_purge() -> Iterator[Entry]:
        """Yields the entries to fold. Just before a purge is folded, `past` still has the content."""
        for entry in scrubbed(final, entries):
            for node in purged_at.pop(entry.position, ()):
                if (old := past.nodes.get(node.id)) and old.content:
                    arguments = {"id": node.id, "version": node.version, "restores": restores, **old.content}
                    events.append(
                        make_event(RefilledV2, space_log.tenant, arguments | {"space": space_log.name})
                    )
            if not purged_at:
                return
            yield entry

    fold(past, up_to_the_last_purge(), skipped_positions(entries))
    yield from events
