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
from treemem_schemas.events import Entry, Erased, Event, RefilledV2
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event

Moment = Position | datetime


def refold(tenant: str, name: str, entries: list[Entry], until: Moment | None = None) -> Tree:
    """Returns a space's tree as it was at a moment, or at the end of the entries.

    Skips and erasures count even if they were ordered after that moment.
    """
    tree, remaining = after_reset(SpaceState(tenant=tenant, name=name), entries)
    if until is None or not any(isinstance(entry.event.data, Erased) for entry in remaining):
        return fold(tree, _up_to(remaining, until), skipped_positions(remaining))
    final = refold(tenant, name, entries)
    fold(tree, _up_to(list(scrubbed(final, remaining)), until), skipped_positions(remaining))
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


def require_partition(position: Position, partition: int) -> None:
    """Raises `InvalidInput` if a position is not on this partition."""
    if position.partition_number != partition:
        raise InvalidInput(
            f"the position {position} is not of this space, which lives on partition {partition}"
        )


def _up_to(entries: list[Entry], until: Moment | None) -> Iterable[Entry]:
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
        self._reader, self._epoch = reader, epoch
        self.tenant, self.name = tenant, name
        self._key = stream_key(tenant, name).encode()
        self._next_offset = 0
        self.partition = partition_of(self._key, epoch.partitions)
        self.entries = list(self._decoded(reader.scan_earlier_epochs(epoch, self.partition, self._key)))

    def read_to(self, end: int | None = None) -> "SpaceLog":
        """Reads on up to an offset, or to the partition's end, and returns this log."""
        end = self._reader.end_offset(self.partition) if end is None else end
        self.entries += self._decoded(
            self._reader.scan_key(self._epoch, self.partition, self._key, self._next_offset, end)
        )
        self._next_offset = max(self._next_offset, end)
        return self

    def tree(self, until: Moment | None = None) -> Tree:
        """Folds the entries read so far, or those up to a moment."""
        end = self._next_offset
        if isinstance(until, Position):
            require_partition(until, self.partition)
            if (until.epoch, until.offset) >= (self._epoch.number, end):
                raise NotFound(f"the position {until} is past the end of the log")
        return refold(self.tenant, self.name, self.entries, until)

    def _decoded(self, records: Iterable[Record]) -> Iterator[Entry]:
        return (item for r in records if isinstance(item := decode(r, self._epoch.partitions), Entry))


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
