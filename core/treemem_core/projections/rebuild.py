"""Creates the tables: empty, for the workers to fill, or complete, beside the ones that are serving."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from treemem_core.projections import parallel
from treemem_core.projections.parallel import SchemaFiller
from treemem_core.projections.registry import make_runners
from treemem_core.projections.replay import refold
from treemem_core.projections.strays import forward_strays_of_ended_epochs
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs, checkpoints, crashes, projections, schema, trees, vectors
from treemem_core.store.database import Database
from treemem_events.control import ENCRYPTION_REQUIRED
from treemem_events.epochs import Epoch
from treemem_events.reader import BATCH_RECORDS
from treemem_events.routing import partition_of
from treemem_schemas.errors import Conflict, Halted, InvalidInput, Unavailable
from treemem_schemas.events import Entry
from treemem_schemas.ids import stream_key

LONG_LOG = 10_000
"""A log with fewer records is folded in one process, which is done before others would have started."""
_MAX_PASSES = 10
_GROUP_RECORDS = 100_000


def migrate(runtime: Runtime) -> list[int]:
    """Brings the tables up to date, and returns the numbers of the migrations that it applied.

    It also creates the log, unless the tables already follow one. With a master key, it makes every writer
    of this release seal its events from then on.
    """
    applied = schema.migrate(runtime.database)
    if existing := checkpoints.every_or_none(runtime.database):
        runtime.topics.check(existing[0].epoch)
    epoch = runtime.topics.create(runtime.settings.partitions, runtime.settings.max_record_bytes)
    state = runtime.reader.control.state(max_age=0)
    runtime.reader.keyring.check(state)
    if runtime.key_store and not state.requires_encryption:
        runtime.topics.append_control(ENCRYPTION_REQUIRED, {})
    _seed(runtime, runtime.database, epoch)
    return applied


def rebuild(
    runtime: Runtime, on_progress: Callable[[int], object] | None = None, abandon: bool = False, jobs: int = 1
) -> int:
    """Folds the whole log into new tables, switches to them, and returns how many offsets that was.

    It refuses to drop tables that hold what the log has lost, unless `abandon` is set. A long log is
    folded in `jobs` processes. `on_progress` is called with each number of offsets that it gets through.
    """
    live, epoch = runtime.database, runtime.reader.require_epoch()
    schema.require_droppable(live)
    try:
        for checkpoint in () if abandon else checkpoints.every_or_none(live):
            runtime.tree_projection.check(checkpoint)
    except Halted as error:
        raise Halted(f"{error}. The database may hold the only copy, so it was not rebuilt") from None
    with _second_schema(live) as fresh:
        _seed(runtime, fresh, epoch)
        with fresh.write() as connection:
            crashes.copy_from(connection, live)
        filler, reached = SchemaFiller(runtime, fresh), [0] * epoch.partitions

        def catch_up() -> int:
            """Folds each partition to its present end, and returns how many offsets that was."""
            before = sum(reached)
            for partition, end in enumerate(runtime.reader.epoch_ends(epoch)):
                while reached[partition] < end:
                    reached[partition] = filler.run_slice(partition, on_progress)
            filler.run_projections()
            return sum(reached) - before

        runtime.topics.check(epoch)
        ends = runtime.reader.end_offsets(range(epoch.partitions))
        if jobs > 1 and sum(ends) >= LONG_LOG:
            parallel.fill(runtime.settings, fresh.schema, ends, jobs, on_progress)
        catch_up()
        schema.analyze(fresh)
        with fresh.write() as connection:
            vectors.copy_from(connection, live, runtime.settings.embedder)
            backoffs.copy_spending(connection, live)
        # Readers wait during the switch, so get close to the log's end first.
        for _ in range(_MAX_PASSES):
            if catch_up() < BATCH_RECORDS:
                break
        schema.switch(live, fresh, catch_up)
    return sum(reached)


def rebuild_projection(runtime: Runtime, name: str) -> None:
    """Derives one projection again from the tree, sharing the work with the workers. Its old rows serve."""
    if name not in runtime.runners:
        raise InvalidInput(f"there is no projection {name!r}; there is {', '.join(runtime.runners)}")
    runner = runtime.runners[name]
    runner.upgrade()
    runner.start_over()
    while True:
        if not runner.catch_up(parallel.SLICE_SECONDS):
            time.sleep(0.05)  # workers hold whatever is left
        with runtime.database.read() as connection:
            if not projections.backlogs(connection)[name].background_nodes:
                return


@contextmanager
def _second_schema(live: Database) -> Iterator[Database]:
    """Yields an empty schema beside the live one, and drops it if the rebuild fails."""
    fresh = Database(live.url, f"{live.schema}_rebuild", max_connections=2, role=live.role)
    with closing(fresh), live.lock("rebuild", leased=False) as acquired:
        if not acquired:
            raise Conflict("another rebuild is running")
        schema.drop(fresh)  # left by a rebuild that was killed
        schema.migrate(fresh)
        try:
            yield fresh
        except BaseException:
            with suppress(Unavailable):
                schema.drop(fresh)
            raise


def _seed(runtime: Runtime, database: Database, epoch: Epoch) -> None:
    """Prepares a schema for the workers: the projections' versions, earlier epochs, and the checkpoints."""
    for runner in make_runners(database).values():
        runner.upgrade()
    if checkpoints.every_or_none(database):
        return
    if epoch.number > 1:
        forward_strays_of_ended_epochs(runtime.reader, runtime.writer, epoch)
        for partitions in _groups_that_fit(runtime, epoch):
            _fold_earlier_epochs(runtime, database, epoch, partitions)
    ends = runtime.reader.end_offsets(range(epoch.partitions))
    with database.write() as connection:
        checkpoints.seed(connection, epoch, ends)


def _groups_that_fit(runtime: Runtime, epoch: Epoch) -> list[range]:
    """Groups the partitions whose earlier epochs are read together, so that a short log is read only once."""
    count, earlier = epoch.partitions, runtime.reader.earlier_epochs(epoch)
    size = 1
    if earlier[0].topic_id == epoch.topic_id:  # otherwise the offsets do not tell how long the log is
        size = max(1, count * _GROUP_RECORDS // max(1, sum(runtime.reader.epoch_ends(earlier[-1]))))
    return [range(first, min(first + size, count)) for first in range(0, count, size)]


def _fold_earlier_epochs(runtime: Runtime, database: Database, epoch: Epoch, partitions: range) -> None:
    """Stores the trees of some partitions' spaces as the earlier epochs leave them."""
    by_space: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in runtime.reader.earlier_entries(epoch, partitions):
        by_space[entry.event.tenant, entry.event.space].append(entry)
    for key, entries in by_space.items():
        tree = refold(*key, entries)
        with database.write() as connection:
            trees.overwrite(connection, partition_of(stream_key(*key).encode(), epoch.partitions), tree)
