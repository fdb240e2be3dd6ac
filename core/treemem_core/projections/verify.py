"""Compares the trees in Postgres with the trees that the log gives, while both keep growing."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from treemem_core.homes import served_checkpoints
from treemem_core.projections.replay import refold
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, reads, trees
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.trees import SpaceKey
from treemem_core.tree.digest import differences, digest
from treemem_schemas.errors import NotFound, Unavailable
from treemem_schemas.events import Entry
from treemem_schemas.ids import stream_key

STALL_SECONDS = 30.0


@dataclass(frozen=True)
class Comparison:
    """The result for one space. `problem` is None if its live and replayed trees are equal."""

    tenant: str
    space: str
    digest: str
    problem: str | None


def verify(runtime: Runtime, only: SpaceKey | None = None) -> Iterator[Comparison]:
    """Yields a comparison for every space, or `only` for one."""
    if only:
        home = runtime.home_of_space(*only)
        with home.database.read() as connection:
            relevant = [(home, checkpoints.of_key(connection, stream_key(*only)))]
    else:
        relevant = list(served_checkpoints(runtime))
    for home, checkpoint in relevant:
        yield from _verify_partition(home, await_fold(home, checkpoint), only)


def await_fold(runtime: Runtime, checkpoint: Checkpoint) -> Checkpoint:
    """Waits for the fold to reach the partition's present end, and returns the checkpoint there.

    Raises `Unavailable` if the fold makes no progress for `STALL_SECONDS`.
    """
    end = runtime.tree_projection.check(checkpoint)
    deadline = time.monotonic() + STALL_SECONDS
    while checkpoint.next_offset < end:
        if time.monotonic() > deadline:
            raise Unavailable(
                f"partition {checkpoint.partition} is {end - checkpoint.next_offset} events behind and not "
                "moving; are the dispatcher and a fold worker running?"
            )
        time.sleep(0.05)
        before, checkpoint = checkpoint, runtime.tree_projection.checkpoint(checkpoint.partition)
        checkpoint.require_epoch(before.epoch)
        if checkpoint.next_offset > before.next_offset:
            deadline = time.monotonic() + STALL_SECONDS
    return checkpoint


def _verify_partition(
    runtime: Runtime, checkpoint: Checkpoint, only: SpaceKey | None
) -> Iterator[Comparison]:
    """Compares each space of a partition at whatever offset the fold has reached when its tree is loaded."""
    epoch, partition = checkpoint.epoch, checkpoint.partition
    logged: dict[SpaceKey, list[Entry]] = defaultdict(list)
    only_key = stream_key(*only).encode() if only else None

    def add(entries: Iterable[Entry]) -> None:
        for entry in entries:
            logged[entry.event.tenant, entry.event.space].append(entry)

    def read(start: int, end: int) -> int:
        """Adds these records to `logged`, and returns the offset reached."""
        records = runtime.reader.scan(epoch, partition, start, end)
        add(runtime.reader.entries(epoch, (record for record in records if only_key in (None, record.key))))
        return max(start, end)

    add(runtime.reader.earlier_entries(epoch, [partition], only_key))
    offset = read(0, checkpoint.next_offset)
    with runtime.database.read() as connection:
        keys = reads.spaces_of_partition(connection, partition) | logged.keys()
    if only and only not in keys:
        raise NotFound(f"there is no space {only[1]!r} in the tenant {only[0]!r}")

    for key in [only] if only else sorted(keys):
        with runtime.database.read() as connection:
            live = trees.load_whole(connection, key)
            folded_to = checkpoints.of_partition(connection, partition)
        folded_to.require_epoch(epoch)
        offset = read(offset, folded_to.next_offset)
        entries = logged.pop(key, [])
        if live.space.parked_at:  # not replayed, since the event that parked it may kill this process too
            yield Comparison(
                *key, digest(live), f"parked at {live.space.parked_at}: {live.space.parked_reason}"
            )
            continue
        replayed = refold(*key, entries)
        parts = differences(live, replayed)
        problem = f"live and replayed differ in {', '.join(parts)}" if parts else None
        yield Comparison(*key, digest(replayed), problem)
