"""Folds a partition's records into Postgres, exactly once."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from treemem_core.projections.replay import SpaceLog
from treemem_core.store import checkpoints, schema, trees
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import Connection, Database, Unstorable
from treemem_core.store.tables import DEAD_LETTERS, space_id
from treemem_core.store.trees import SpaceKey
from treemem_core.tree.erasure import blanked_id
from treemem_core.tree.fold import fold, needed_claim_ids, needed_ids, park
from treemem_core.tree.state import Tree
from treemem_events.codec import DeadLetter, decode
from treemem_events.reader import BATCH_RECORDS, Batch, LogReader, Trimmed
from treemem_events.topics import Topics
from treemem_schemas.errors import Halted
from treemem_schemas.events import Entry, ErasedAll, Skipped

Step = tuple[Checkpoint, Batch]
_REFOLDING = (Skipped.TYPE, ErasedAll.TYPE)
log = logging.getLogger(__name__)


class TreeProjection:
    def __init__(
        self, database: Database, reader: LogReader, topics: Topics, batch: int = BATCH_RECORDS
    ) -> None:
        self._database, self._reader, self._topics = database, reader, topics
        self._batch = batch

    def checkpoint(self, partition: int) -> Checkpoint:
        with self._database.read() as connection:
            schema.require_current(connection, self._database)
            return checkpoints.of_partition(connection, partition)

    def check(self, checkpoint: Checkpoint) -> int:
        """Makes sure that the log is still the one that was folded, and returns the partition's end."""
        self._topics.check(checkpoint.epoch)
        partition, last = checkpoint.partition, checkpoint.last_offset
        end = self._reader.end_offset(partition)
        if end < checkpoint.next_offset:
            raise Halted(
                f"partition {partition} ends at offset {end}, but was folded up to {checkpoint.next_offset}: "
                "Kafka has lost records"
            )
        if last is not None:
            try:
                found = self._reader.live.read(checkpoint.epoch, partition, last, last + 1).records
            except Trimmed:  # only what has been folded is trimmed, and the fold must not wait for an archive
                return end
            if [record.time for record in found] != [checkpoint.last_time]:
                raise Halted(
                    f"the append time at offset {last} of partition {partition} has changed: "
                    "Kafka has lost records and taken others in their place"
                )
        return end

    def catch_up(
        self, partition: int, seconds: float = float("inf"), progress: Callable[[int], object] = int
    ) -> int:
        """Folds up to the partition's present end, or for about `seconds`. Returns the offset reached."""
        deadline = time.monotonic() + seconds
        checkpoint = self.checkpoint(partition)
        try:
            end = self.check(checkpoint)
            if checkpoint.ready_at == checkpoints.UNKNOWN:
                with self._database.write() as connection:
                    checkpoints.set_ready_at(connection, partition, end)
            if checkpoint.stopped:
                self.mark_stopped(partition, None)
            while checkpoint.next_offset < end:
                batch = self._reader.read(
                    checkpoint.epoch, partition, checkpoint.next_offset, end, self._batch
                )
                self.apply(checkpoint, batch)
                progress(batch.next_offset - checkpoint.next_offset)
                if batch.next_offset >= end or time.monotonic() > deadline:
                    return batch.next_offset
                checkpoint = self.checkpoint(partition)
        except Halted as error:
            self.mark_stopped(partition, str(error))
            raise
        return checkpoint.next_offset

    def mark_stopped(self, partition: int, reason: str | None) -> None:
        with self._database.write() as connection:
            if checkpoints.mark_stopped(connection, partition, reason) and reason:
                log.error("the fold has stopped", extra={"partition": partition, "reason": reason})

    def apply(self, checkpoint: Checkpoint, batch: Batch) -> bool:
        """Commits a batch together with its checkpoint. False if another worker has moved that first."""
        try:
            return self._commit([(checkpoint, batch)])
        except Unstorable as error:
            if len(batch.records) <= 1:
                return self._commit([(checkpoint, batch)], str(error))
        # Halve the batch until the record at fault stands alone, so that only its space is parked.
        middle = len(batch.records) // 2
        head = Batch(batch.records[:middle], batch.records[middle].position.offset)
        if not self.apply(checkpoint, head):
            return False
        return self.apply(checkpoint.after(head), Batch(batch.records[middle:], batch.next_offset))

    def apply_together(self, steps: Sequence[Step]) -> bool:
        """Commits batches of several partitions as one. False if they have to be applied one by one.

        That is so of whatever could keep the other partitions waiting.
        """
        try:
            return self._commit(steps, patient=False)
        except Unstorable:
            return False

    def _commit(self, steps: Sequence[Step], unstorable: str | None = None, patient: bool = True) -> bool:
        by_space: dict[SpaceKey, list[Entry]] = defaultdict(list)
        dead: list[DeadLetter] = []
        for checkpoint, batch in steps:
            for record in batch.records:
                item = decode(record, checkpoint.epoch.partitions)
                if isinstance(item, Entry):
                    by_space[item.event.tenant, item.event.space].append(item)
                else:
                    dead.append(item)

        # A skip, or erasing all, changes the past, so its space is folded again from the start.
        refolded = {
            key: entries[-1].position
            for key, entries in by_space.items()
            if not unstorable and any(entry.event.type in _REFOLDING for entry in entries)
        }
        if refolded and not patient:
            return False
        whole = [
            (
                last.partition_number,
                SpaceLog(self._reader, steps[0][0].epoch, *key).read_to(last.offset + 1).tree(),
            )
            for key, last in refolded.items()
        ]
        with self._database.write() as connection:
            if not checkpoints.advance(connection, steps, patient):
                return False
            DEAD_LETTERS.insert(connection, [(letter, ()) for letter in dead])
            for partition, tree in whole:
                trees.overwrite(connection, partition, tree)
            if rest := {key: entries for key, entries in by_space.items() if key not in refolded}:
                _fold(connection, rest, unstorable)
        for letter in dead:
            log.warning("dead letter", extra={"position": letter.position, "reason": letter.reason})
        return True


def _fold(connection: Connection, by_space: dict[SpaceKey, list[Entry]], unstorable: str | None) -> None:
    entries = {space_id(*key): found for key, found in by_space.items()}
    forest = {
        id: tree for id, tree in trees.load_spaces(connection, by_space).items() if not tree.space.parked_at
    }
    trees.load_parts(
        connection,
        forest,
        {space: set().union(*(needed_ids(entry.event) for entry in entries[space])) for space in forest},
        {space: [id for entry in entries[space] for id in needed_claim_ids(entry.event)] for space in forest},
        {space: _event_ids(tree, entries[space]) for space, tree in forest.items()},
    )
    loaded = {space: trees.remember_loaded(tree) for space, tree in forest.items()}
    for space, tree in forest.items():
        if unstorable:
            park(tree, entries[space][0], unstorable)
        load = partial(trees.load_linked, connection, tree, loaded[space])
        state = fold(tree, entries[space], load=load).space
        if state.parked_at:
            where = {"tenant": state.tenant, "space": state.name, "position": state.parked_at}
            log.error("space parked", extra=where | {"reason": state.parked_reason})
    partitions = {space: entries[space][0].position.partition_number for space in forest}
    trees.save(connection, partitions, forest, loaded)


def _event_ids(tree: Tree, entries: list[Entry]) -> set[str]:
    erased = {blanked_id(entry.event) for entry in entries} if tree.space.reset else set()
    return erased | {entry.event.id for entry in entries}
