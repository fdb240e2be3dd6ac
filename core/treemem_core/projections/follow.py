"""Folds several partitions as their records arrive, all in one transaction.

Catching up on one partition has a fixed cost of several milliseconds. With a few records on each of many
partitions, that cost would be most of the work, and each record would wait for all the other partitions.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from treemem_core.projections.tree import Commit, TreeProjection
from treemem_core.store.checkpoints import Checkpoint
from treemem_events.reader import BATCH_RECORDS, Batch, LogReader, Trimmed

IDLE_SECONDS = 0.1
"""Following ends when no record has arrived for this long."""
_MAX_BYTES = 2**20
_RESUMABLE_SECONDS = 0.5


@dataclass
class Pause:
    """Remembers where this process stopped following at the end of a time slice, so that it can go on."""

    checked: set[Checkpoint] = field(default_factory=set)
    """The checkpoints that it had reached itself, and so need not check against the log again."""
    since: float = -math.inf

    @property
    def is_recent(self) -> bool:
        """Returns whether the pause began a moment ago."""
        return time.monotonic() - self.since < _RESUMABLE_SECONDS

    def end(self) -> set[Checkpoint]:
        """Ends the pause, and returns the checkpoints that can still be trusted."""
        checked = self.checked if self.is_recent else set()
        self.checked, self.since = set(), -math.inf
        return checked


def follow(
    projection: TreeProjection,
    reader: LogReader,
    checkpoints: list[Checkpoint],
    deadline: float,
    pause: Pause,
) -> Iterator[None]:
    """Follows the partitions of these checkpoints, and yields after each commit.

    At the deadline it begins a `pause`. It also ends when the log is idle, when records arrive faster than
    it folds them, or at anything unusual. All of those are left to `TreeProjection.catch_up`.
    """
    reached = {checkpoint.partition: checkpoint for checkpoint in checkpoints}
    starts = {checkpoint.partition: checkpoint.next_offset for checkpoint in checkpoints}
    # When a partition first gets a record, it is read again from the last record that was folded,
    # to check that the log is still the same.
    checked = pause.end()
    unchecked = {c.partition: c.last_offset for c in set(checkpoints) - checked if c.last_offset is not None}
    while checkpoints:
        if time.monotonic() >= deadline:
            pause.checked = {one for one in reached.values() if one.partition not in unchecked}
            pause.since = time.monotonic()
            return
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
