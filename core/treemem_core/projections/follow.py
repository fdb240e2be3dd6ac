"""Folds several partitions as their records arrive, all in one transaction.

A turn on one partition has a fixed cost of several milliseconds. With a few records on each of many
partitions, that cost would be most of the work, and each record would wait for all the others' turns.
"""

import time
from collections.abc import Iterator

from treemem_core.projections.tree import TreeProjection
from treemem_core.store.checkpoints import Checkpoint
from treemem_events.reader import BATCH_RECORDS, Batch, LogReader, Trimmed

IDLE_SECONDS = 0.1
_MOST_BYTES = 2**20


def follow(
    projector: TreeProjection, reader: LogReader, held: list[Checkpoint], deadline: float
) -> Iterator[None]:
    """Yields after each commit. It ends when the log rests, or outruns it, or at anything unusual.

    All of those are left to `TreeProjection.catch_up`.
    """
    reached = {checkpoint.partition: checkpoint for checkpoint in held}
    starts = {partition: checkpoint.next_offset for partition, checkpoint in reached.items()}
    unchecked = {
        partition: last for partition in reached if (last := reached[partition].last_offset) is not None
    }
    while held and time.monotonic() < deadline:
        try:
            batches = reader.tail(held[0].epoch, starts, IDLE_SECONDS)
        except Trimmed:
            return
        sizes = [len(record.value or b"") for batch in batches.values() for record in batch.records]
        if not 0 < len(sizes) < BATCH_RECORDS or sum(sizes) > _MOST_BYTES:
            return
        steps = []
        for partition, batch in batches.items():
            # A partition's first batch is read again from the last record folded, which must be the same.
            if partition in unchecked:
                if starts[partition] != unchecked[partition]:
                    starts[partition] = unchecked[partition]
                    continue
                found = [(record.position.offset, record.time) for record in batch.records[:1]]
                if found != [(unchecked.pop(partition), reached[partition].last_time)]:
                    return
                batch = Batch(batch.records[1:], max(batch.next_offset, reached[partition].next_offset))
            steps.append((reached[partition], batch))
            reached[partition], starts[partition] = reached[partition].after(batch), batch.next_offset
        if steps:
            if not projector.apply_together(steps):
                return
            yield
