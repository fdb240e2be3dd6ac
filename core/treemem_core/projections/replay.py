"""Folds one space straight from the log, with no database."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from treemem_core.tree.erasure import after_reset, scrubbed
from treemem_core.tree.fold import fold, skipped_positions
from treemem_core.tree.state import NodeState, SpaceState, Tree
from treemem_events.codec import Record, decode
from treemem_events.reader import Epoch, LogReader
from treemem_events.routing import partition_of
from treemem_schemas.errors import Halted, InvalidInput, NotFound
from treemem_schemas.events import Entry, Erased, Event, Refilled
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event

Moment = Position | datetime


def refold(tenant: str, name: str, entries: list[Entry], until: Moment | None = None) -> Tree:
    """A space's tree at a moment. Skips and erasures count even if they were ordered after it."""
    tree, entries_left = after_reset(SpaceState(tenant=tenant, name=name), entries)
    if until is None or not any(isinstance(entry.event.data, Erased) for entry in entries_left):
        return fold(tree, _up_to(entries_left, until), skipped_positions(entries_left))
    final = refold(tenant, name, entries)
    fold(tree, _up_to(list(scrubbed(final, entries_left)), until), skipped_positions(entries_left))
    for usage in final.usage.values():
        if usage.erased and (node := tree.nodes.get(usage.id)) and node.position < usage.erased:
            tree.nodes[node.id] = replace(node, status="erased")
    return tree


def require_unparked(space: SpaceState) -> None:
    if space.parked_at:
        raise Halted(
            f"the space {space.name!r} is parked at {space.parked_at}: {space.parked_reason}. An operator "
            "can upgrade and run `treemem rebuild --space`, or pass over the event with `treemem skip`"
        )


def require_partition(position: Position, partition: int) -> None:
    if position.partition_number != partition:
        raise InvalidInput(
            f"the position {position} is not of this space, which lives on partition {partition}"
        )


def _up_to(entries: list[Entry], until: Moment | None) -> Iterable[Entry]:
    for entry in entries:
        if until is not None and (
            entry.time > until if isinstance(until, datetime) else entry.position > until
        ):
            return
        yield entry


class SpaceLog:
    """One space's entries, read so far."""

    def __init__(self, reader: LogReader, epoch: Epoch, tenant: str, name: str) -> None:
        self._reader, self._epoch = reader, epoch
        self.tenant, self.name = tenant, name
        self._key = stream_key(tenant, name).encode()
        self._next_offset = 0
        self.partition = partition_of(self._key, epoch.partitions)
        self.entries = list(self._decoded(reader.scan_earlier_epochs(epoch, self.partition, self._key)))

    def read_to(self, end: int | None = None) -> "SpaceLog":
        """Reads on to an offset, or to the partition's end."""
        end = self._reader.end_offset(self.partition) if end is None else end
        self.entries += self._decoded(
            self._reader.scan_key(self._epoch, self.partition, self._key, self._next_offset, end)
        )
        self._next_offset = max(self._next_offset, end)
        return self

    def tree(self, until: Moment | None = None) -> Tree:
        end = self._next_offset
        if isinstance(until, Position):
            require_partition(until, self.partition)
            if (until.epoch, until.offset) >= (self._epoch.number, end):
                raise NotFound(f"the position {until} is past the end of the log")
        return refold(self.tenant, self.name, self.entries, until)

    def _decoded(self, records: Iterable[Record]) -> Iterator[Entry]:
        return (item for r in records if isinstance(item := decode(r, self._epoch.partitions), Entry))


def refills(log: SpaceLog, nodes: Iterable[NodeState], restores: bool) -> Iterator[Event]:
    """The events that give purged nodes what they held just before, unless that has since been erased."""
    purged_at: dict[Position | None, list[NodeState]] = defaultdict(list)
    for node in nodes:
        purged_at[node.purged].append(node)
    final = log.tree()
    then, entries = after_reset(SpaceState(tenant=final.space.tenant, name=final.space.name), log.entries)
    skipped = skipped_positions(entries)
    for entry in scrubbed(final, entries):
        for node in purged_at.pop(entry.position, ()):
            if (old := then.nodes.get(node.id)) and old.content:
                given = {
                    "space": then.space.name,
                    "id": node.id,
                    "version": node.version,
                    "restores": restores,
                }
                yield make_event(Refilled, then.space.tenant, given | old.content)
        if not purged_at:
            return
        fold(then, [entry], skipped)
