"""Folds a partition's records into the trees in Postgres, exactly once. It reads no text."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial

from treemem_core.projections.decoding import decode_records
from treemem_core.projections.fold_traces import pass_traces_to_extraction, record_fold_spans
from treemem_core.projections.large_folds import LargeFold
from treemem_core.projections.replay import SpaceLog
from treemem_core.projections.strays import forward_strays
from treemem_core.store import checkpoints, projections, schema, trees
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.crashes import CrashGuard, Item
from treemem_core.store.database import Connection, Database, Unstorable
from treemem_core.store.tables import DEAD_LETTERS, space_id
from treemem_core.store.trees import SpaceKey
from treemem_core.tree.erasure import blanked_id
from treemem_core.tree.fold import fold, needed_claim_ids, needed_ids, park, skipped_positions
from treemem_core.tree.state import SpaceState, Tree
from treemem_events.codec import DeadLetter, Record
from treemem_events.reader import BATCH_RECORDS, Batch, LogReader, Trimmed
from treemem_events.routing import partition_of
from treemem_events.topics import Topics
from treemem_events.writer import LogWriter
from treemem_schemas.errors import Halted
from treemem_schemas.events import Entry, ErasedAll, Skipped
from treemem_schemas.fields import MAX_NAME

FOLD = "fold"
"""The name of the job."""

Step = tuple[Checkpoint, Batch]
"""A batch, with the checkpoint that it follows."""

# These events change the past, so their space is folded again from its start.
_REFOLDING_TYPES = (Skipped.TYPE, ErasedAll.TYPE)

log = logging.getLogger(__name__)


class Commit(Enum):
    """How an attempt to commit ended."""

    DONE = auto()
    OVERTAKEN = auto()
    """Another worker has moved a checkpoint first, or holds it. Nothing was written."""
    NOT_TOGETHER = auto()
    """The batches have to be committed one partition at a time. Nothing was written."""


class TreeProjection:
    """Applies the log to the trees. Rows and checkpoint commit together, so any number may run at once."""

    def __init__(
        self,
        database: Database,
        reader: LogReader,
        topics: Topics,
        writer: LogWriter,
        batch_records: int = BATCH_RECORDS,
    ) -> None:
        self._database = database
        self._reader = reader
        self._topics = topics
        self._writer = writer
        self._batch_records = batch_records
        self._guard = CrashGuard(database, FOLD)

    def checkpoint(self, partition: int) -> Checkpoint:
        """Returns a partition's checkpoint. Raises `Halted` if the tables are of another release."""
        with self._database.read() as connection:
            schema.require_current(connection, self._database)
            return checkpoints.of_partition(connection, partition)

    def check(self, checkpoint: Checkpoint) -> int:
        """Returns how far the partition can be folded. Raises `Halted` if the log has been changed."""
        self._topics.check(checkpoint.epoch)
        partition, last = checkpoint.partition, checkpoint.last_offset
        end = self._reader.end_offset(partition)
        if end < checkpoint.next_offset:
            raise Halted(
                f"partition {partition} ends at offset {end}, but was folded up to {checkpoint.next_offset}: "
                "Kafka has lost records"
            )
        growth = self._reader.control.settled().history.growth_after(checkpoint.epoch)
        end = min(end, growth.ends[partition]) if growth else end
        # Where two epochs overlap, the last record that was passed may have turned out to be the next one's.
        if last is not None and not (growth and last >= growth.starts[partition]):
            try:
                records = self._reader.live.read(checkpoint.epoch, partition, last, last + 1).records
            except Trimmed:  # only what has been folded is trimmed, and the fold must not wait for an archive
                return end
            if not checkpoint.ends_at(records):
                raise Halted(
                    f"the append time at offset {last} of partition {partition} has changed: "
                    "Kafka has lost records and taken others in their place"
                )
        return end

    def catch_up(
        self, partition: int, seconds: float = math.inf, on_progress: Callable[[int], object] | None = None
    ) -> int:
        """Folds up to the partition's present end, or for about `seconds`, and returns the offset reached.

        After each batch, `on_progress` is called with the number of offsets that it covered.
        """
        deadline = time.monotonic() + seconds
        checkpoint = self.checkpoint(partition)
        try:
            end = self.check(checkpoint)
            if checkpoint.ready_at == checkpoints.UNKNOWN:
                with self._database.write() as connection:
                    checkpoints.set_ready_at(connection, partition, end)
            if checkpoint.stopped:
                self.mark_stopped(partition, None)
            while (start := checkpoint.next_offset) < end:
                batch = self._reader.read(checkpoint.epoch, partition, start, end, self._batch_records)
                self._apply_guarded(checkpoint, batch)
                if on_progress:
                    on_progress(batch.next_offset - start)
                if batch.next_offset >= end or time.monotonic() > deadline:
                    return batch.next_offset
                checkpoint = self.checkpoint(partition)
        except Halted as error:
            self.mark_stopped(partition, str(error))
            raise
        return checkpoint.next_offset

    def mark_stopped(self, partition: int, reason: str | None) -> None:
        """Records why a partition's fold has stopped or, with None, that it is running again."""
        with self._database.write() as connection:
            if checkpoints.mark_stopped(connection, partition, reason) and reason:
                log.error("the fold has stopped", extra={"partition": partition, "reason": reason})

    def apply(self, checkpoint: Checkpoint, batch: Batch) -> Commit:
        """Commits a batch together with its checkpoint. A record that Postgres refuses parks its space."""
        try:
            return self._commit([(checkpoint, batch)])
        except Unstorable as error:
            if len(batch.records) <= 1:
                return self._set_aside(checkpoint, batch, str(error))
        # Halve the batch until the record at fault stands alone, so that only its space is parked.
        middle = len(batch.records) // 2
        head = Batch(batch.records[:middle], batch.records[middle].position.offset)
        if self.apply(checkpoint, head) is Commit.OVERTAKEN:
            return Commit.OVERTAKEN
        return self.apply(checkpoint.after(head), Batch(batch.records[middle:], batch.next_offset))

    def apply_together(self, steps: Sequence[Step]) -> Commit:
        """Commits batches of several partitions as one, unless one of them could keep the others waiting."""
        try:
            return self._commit(steps, shared=True)
        except Unstorable:
            return Commit.NOT_TOGETHER

    def refold(self, space_log: SpaceLog, outcomes_only: bool = False) -> Tree:
        """Folds a space from its start, as `LargeFold` does. An event that keeps killing it parks it."""
        large = LargeFold(space_log.tenant, space_log.name, space_log.entries, outcomes_only)
        tree, entries = large.tree, large.entries
        space, skipped = space_id(space_log.tenant, space_log.name), skipped_positions(entries)

        def process(some: Sequence[Entry]) -> None:
            large.fold(some, skipped)

        def give_up(entry: Entry, cause: str) -> None:
            if entry.position in skipped or entry.event.type in _REFOLDING_TYPES:
                process([entry])  # which does no work of its own
            elif not tree.space.parked_at:
                park(tree, entry, cause)

        self._guard.run([space], entries, lambda entry: Item(space, entry.position), process, give_up)
        return tree

    def _apply_guarded(self, checkpoint: Checkpoint, batch: Batch) -> None:
        """Applies a batch, and parks the space of a record that keeps killing its worker."""
        if not batch.records:
            self.apply(checkpoint, batch)
            return

        def step(records: Sequence[Record]) -> Step:
            """Returns the next part of the batch, with the checkpoint that the earlier parts have left."""
            nonlocal checkpoint
            is_last = records[-1] is batch.records[-1]
            part = Batch(list(records), batch.next_offset if is_last else records[-1].position.offset + 1)
            before, checkpoint = checkpoint, checkpoint.after(part)
            return before, part

        self._guard.run(
            [checkpoint.partition],
            batch.records,
            identify=lambda record: Item(space_id(*_space_of(record)), record.position),
            process=lambda records: self.apply(*step(records)),
            give_up=lambda record, cause: self._set_aside(*step([record]), cause),
        )

    def _commit(self, steps: Sequence[Step], shared: bool = False) -> Commit:
        """Folds the batches in one transaction. A `shared` one waits for no lock, and refolds no space."""
        started_ns = time.time_ns()
        records = [record for _, batch in steps for record in batch.records]
        decoded = decode_records(self._reader, self._topics, steps[0][0].epoch, records)
        by_space = decoded.by_space
        traced = [entry for entries in by_space.values() for entry in entries if entry.event.traceparent]
        refolded = []
        for key, entries in list(by_space.items()):
            if any(entry.event.type in _REFOLDING_TYPES for entry in entries):
                if shared:
                    return Commit.NOT_TOGETHER
                end = by_space.pop(key)[-1].position.offset + 1
                space_log = SpaceLog(self._reader, steps[0][0].epoch, *key).read_to(end)
                refolded.append((space_log.partition, self.refold(space_log)))
        if decoded.strays:  # before the checkpoint passes them, so that a crash loses none
            decoded.dead_letters += forward_strays(self._reader, self._writer, decoded.strays)
        with self._database.write() as connection:
            if not checkpoints.advance(connection, steps, wait_for_lock=not shared):
                return Commit.OVERTAKEN
            _save_dead_letters(connection, decoded.dead_letters)
            if refolded:  # all at once and in order, or this could deadlock with a projection's commit
                keys = [*by_space, *((tree.space.tenant, tree.space.name) for _, tree in refolded)]
                projections.fence(connection, [space_id(*key) for key in keys])
            for partition, tree in refolded:
                trees.overwrite(connection, partition, tree)
            if by_space:
                _fold_spaces(connection, by_space)
            pass_traces_to_extraction(connection, traced)
        record_fold_spans(traced, started_ns)
        return Commit.DONE

    def _set_aside(self, checkpoint: Checkpoint, batch: Batch, reason: str) -> Commit:
        """Moves past a batch of one record without decoding it, and parks the space that its key names."""
        (record,) = batch.records
        with self._database.write() as connection:
            if not checkpoints.advance(connection, [(checkpoint, batch)], wait_for_lock=True):
                return Commit.OVERTAKEN
            if partition_of(record.key or b"", checkpoint.epoch.partitions) != checkpoint.partition:
                _save_dead_letters(connection, [DeadLetter(record.position, record.time, None, reason)])
                return Commit.DONE
            ((space, tree),) = trees.load_spaces(connection, [_space_of(record)]).items()
            if not tree.space.parked_at:
                tree.space.parked_at, tree.space.parked_reason = record.position, reason
                trees.save(connection, {space: tree}, {space: tree}, {space: checkpoint.partition}, {})
                _log_parked(tree.space)
        return Commit.DONE


def _space_of(record: Record) -> SpaceKey:
    """Returns the tenant and the space that a record's key names. An outside producer's may be anything."""
    key = (record.key or b"").decode(errors="replace").replace("\0", "\ufffd")
    tenant, _, space = key.partition("/")
    return tenant[:MAX_NAME], space[:MAX_NAME]


def _save_dead_letters(connection: Connection, letters: list[DeadLetter]) -> None:
    DEAD_LETTERS.insert(connection, letters)
    for letter in letters:
        log.warning("dead letter", extra={"position": letter.position, "reason": letter.reason})


def _fold_spaces(connection: Connection, by_space: dict[SpaceKey, list[Entry]]) -> None:
    """Loads the parts of the trees that these entries name, folds the entries, and saves the changes."""
    entries = {space_id(*key): of_space for key, of_space in by_space.items()}
    loaded = trees.load_spaces(connection, by_space)
    running = {space: tree for space, tree in loaded.items() if not tree.space.parked_at}
    events = {space: [entry.event for entry in entries[space]] for space in running}
    event_ids = {space: {event.id for event in events[space]} for space in running}
    for space, tree in running.items():
        if tree.space.reset:  # the journal keeps only hashes of the ids from before an `erase_all`
            event_ids[space].update(map(blanked_id, events[space]))
    trees.load_parts(
        connection,
        running,
        node_ids={space: set().union(*map(needed_ids, events[space])) for space in running},
        claim_ids={space: set[str]().union(*map(needed_claim_ids, events[space])) for space in running},
        event_ids=event_ids,
    )
    baselines = {space: trees.baseline_of(tree) for space, tree in running.items()}
    for space, tree in running.items():
        fold(tree, entries[space], load=partial(trees.load_linked, connection, tree, baselines[space]))
        if tree.space.parked_at:
            _log_parked(tree.space)
    first_positions = {space: entries[space][0].position for space in running}
    partitions = {space: position.partition_number for space, position in first_positions.items()}
    trees.save(connection, running, baselines, partitions, first_positions)


def _log_parked(space: SpaceState) -> None:
    where = {"tenant": space.tenant, "space": space.name, "position": space.parked_at}
    log.error("space parked", extra=where | {"reason": space.parked_reason})
