"""Folds several partitions as their records arrive, all in one transaction.

Catching up on one partition has a fixed cost of several milliseconds. With a few records on each of many
partitions, that cost would be most of the work, and each record would wait for all the other partitions.
"""

import time
from collections.abc import Iterator

from treemem_core.projections.tree import Commit, TreeProjection
from treemem_core.store.checkpoints import Checkpoint
from treemem_events.reader import BATCH_RECORDS, Batch, LogReader, Trimmed

IDLE_SECONDS = 0.1
"""Following ends when no record has arrived for this long."""
_MAX_BYTES = 2**20


def follow(
    projection: TreeProjection, reader: LogReader, checkpoints: list[Checkpoint], deadline: float
) -> Iterator[None]:
    """Follows the partitions of these checkpoints, and yields after each commit.

    It ends at the deadline, when the log is idle, when records arrive faster than it folds them, or at
    anything unusual. All of those are left to `TreeProjection.catch_up`.
    """
    reached = {checkpoint.partition: checkpoint for checkpoint in checkpoints}
    starts = {checkpoint.partition: checkpoint.next_offset for checkpoint in checkpoints}
    # When a partition first gets a record, it is read again from the last record that was folded,
    # to check that the log is still the same.
    unchecked = {c.partition: c.last_offset for c in checkpoints if c.last_offset is not None}
    while checkpoints and time.monotonic() < deadline:
        try:
            batches = reader.tail(checkpoints[0].epoch, starts, IDLE_SECONDS)
        except Trimmed:
            return
        sizes = [len(record.value or b"") for batch in batches.values() for record in batch.records]
        if not 0 < len(sizes) < BATCH_RECORDS or sum(sizes) > _MAX_BYTES:
            return
        steps = []
        for partition, batch in batches.items():
            checkpoint = reached[partition]
            if partition in unchecked:
                if starts[partition] != unchecked[partition]:
                    starts[partition] = unchecked[partition]
                    continue
                if not checkpoint.ends_at(batch.records[:1]):
                    return
                del unchecked[partition]
                batch = Batch(batch.records[1:], max(batch.next_offset, checkpoint.next_offset))
            steps.append((checkpoint, batch))
            reached[partition], starts[partition] = checkpoint.after(batch), batch.next_offset
        if steps:
            if projection.apply_together(steps) is not Commit.DONE:
                return
            yield
