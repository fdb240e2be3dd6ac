"""Compares the trees in Postgres with the trees that the log gives, while both keep growing."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from treemem_core.projections.replay import refold
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, reads, trees
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.trees import SpaceKey
from treemem_core.tree.digest import differences, digest
from treemem_events.codec import Record, decode
from treemem_schemas.errors import NotFound, Unavailable
from treemem_schemas.events import Entry
from treemem_schemas.ids import stream_key

STALL_SECONDS = 30.0


@dataclass(frozen=True)
class Verdict:
    tenant: str
    space: str
    digest: str
    problem: str | None


def verify(runtime: Runtime, only: SpaceKey | None = None) -> Iterator[Verdict]:
    with runtime.database.read() as connection:
        found = [checkpoints.of_key(connection, stream_key(*only))] if only else checkpoints.every(connection)
    for checkpoint in found:
        yield from _verify_partition(runtime, await_fold(runtime, checkpoint), only)


def await_fold(runtime: Runtime, checkpoint: Checkpoint) -> Checkpoint:
    """Trees that agree on only the start of the log would prove nothing about the rest."""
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
        if checkpoint.next_offset > before.next_offset:
            deadline = time.monotonic() + STALL_SECONDS
    return checkpoint


def _verify_partition(runtime: Runtime, checkpoint: Checkpoint, only: SpaceKey | None) -> Iterator[Verdict]:
    epoch, partition = checkpoint.epoch, checkpoint.partition
    logged: dict[SpaceKey, list[Entry]] = defaultdict(list)
    only_key = stream_key(*only).encode() if only else None

    def read(start: int, end: int, earlier: Iterable[Record] = ()) -> int:
        for record in chain(earlier, runtime.reader.scan(epoch, partition, start, end)):
            if only_key in (None, record.key) and isinstance(
                entry := decode(record, epoch.partitions), Entry
            ):
                logged[entry.event.tenant, entry.event.space].append(entry)
        return max(start, end)

    offset = read(0, checkpoint.next_offset, runtime.reader.scan_earlier_epochs(epoch, partition))
    with runtime.database.read() as connection:
        keys = reads.spaces_of_partition(connection, partition) | logged.keys()
    if only and only not in keys:
        raise NotFound(f"there is no space {only[1]!r} in the tenant {only[0]!r}")

    for key in [only] if only else sorted(keys):
        with runtime.database.read() as connection:
            live = trees.load_whole(connection, key)
            folded_to = checkpoints.of_partition(connection, partition).next_offset
        offset = read(offset, folded_to)
        replayed = refold(*key, logged.pop(key, []))
        problem = None
        if live.space.parked_at:
            problem = f"parked at {live.space.parked_at}: {live.space.parked_reason}"
        elif parts := differences(live, replayed):
            problem = f"live and replayed differ in {', '.join(parts)}"
        yield Verdict(*key, digest(replayed), problem)
