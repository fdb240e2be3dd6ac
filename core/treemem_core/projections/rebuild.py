"""Creates the tables: empty, for the workers to fill, or complete, beside the ones that are serving."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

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
    applied: set[int] = set()
    for one in runtime.on_each_database():
        applied.update(schema.migrate(one.database))
        if existing := checkpoints.every_or_none(one.database):
            runtime.topics.check(existing[0].epoch)
    epoch = runtime.topics.create(runtime.settings.partitions, runtime.settings.max_record_bytes)
    state = runtime.reader.control.state(max_age=0)
    runtime.reader.keyring.check(state)
    if runtime.key_store and not state.requires_encryption:
        runtime.topics.append_control(ENCRYPTION_REQUIRED, {})
    for one in runtime.on_each_database():
        seed(runtime, one.database, epoch, state.placement.by_database().get(one.database_name, []))
    return sorted(applied)


def rebuild(
    runtime: Runtime,
    on_progress: Callable[[int], object] | None = None,
    abandon: bool = False,
    jobs: int = 1,
    only_database: str | None = None,
) -> int:
    """Folds the whole log into new tables, switches to them, and returns how many offsets that was.

    It refuses to drop tables that hold what the log has lost, unless `abandon` is set. A long log is
    folded in `jobs` processes. `on_progress` is called with each number of offsets that it gets through.
    Several databases are rebuilt one after another, unless `only_database` names one.
    """
    chosen = [runtime.on(only_database)] if only_database else runtime.on_each_database()
    return sum(_rebuild_database(one, on_progress, abandon, jobs) for one in chosen)


def _rebuild_database(
    runtime: Runtime, on_progress: Callable[[int], object] | None, abandon: bool, jobs: int
) -> int:
    """Rebuilds the runtime's database with the partitions whose home it is."""
    live, epoch = runtime.database, runtime.reader.require_epoch()
    schema.require_droppable(live)
    try:
        for checkpoint in () if abandon else checkpoints.every_or_none(live):
            if checkpoint.is_held:
                runtime.tree_projection.check(checkpoint)
    except Halted as error:
        raise Halted(f"{error}. The database may hold the only copy, so it was not rebuilt") from None
    with rebuild_lock(live), second_schema(live) as fresh:
        own = runtime.reader.control.state(max_age=0).placement.by_database().get(live.name, [])
        seed(runtime, fresh, epoch, own)
        with fresh.write() as connection:
            crashes.copy_from(connection, live)
        filler = SchemaFiller(runtime, fresh)
        catch_up = partial(filler.catch_up, epoch, own, on_progress)
        runtime.topics.check(epoch)
        all_ends = runtime.reader.end_offsets(range(epoch.partitions))
        ends = [end if partition in own else 0 for partition, end in enumerate(all_ends)]
        if jobs > 1 and sum(ends) >= LONG_LOG:
            parallel.fill(runtime.settings, fresh, ends, jobs, on_progress)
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
    return filler.offsets_folded


def rebuild_projection(runtime: Runtime, name: str) -> None:
    """Derives one projection again from the tree, sharing the work with the workers. Its old rows serve."""
    if name not in runtime.runners:
        raise InvalidInput(f"there is no projection {name!r}; there is {', '.join(runtime.runners)}")
    for home in runtime.on_each_home():
        _derive_again(home, name)


def _derive_again(runtime: Runtime, name: str) -> None:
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
def rebuild_lock(database: Database) -> Iterator[None]:
    """Keeps any other rebuild, move of a partition, or repartition off a database. Raises `Conflict`."""
    with database.lock("rebuild", leased=False) as acquired:
        if not acquired:
            raise Conflict(
                "another rebuild is running, or a move or a repartition; try again when it has ended"
            )
        yield


@contextmanager
def second_schema(live: Database) -> Iterator[Database]:
    """Yields an empty schema beside the live one, and drops it on a failure. It needs `rebuild_lock`."""
    fresh = Database(live.url, f"{live.schema}_rebuild", max_connections=2, role=live.role, name=live.name)
    with closing(fresh):
        schema.drop(fresh)  # left by a rebuild that was killed
        schema.migrate(fresh)
        try:
            yield fresh
        except BaseException:
            with suppress(Unavailable):
                schema.drop(fresh)
            raise


def seed(runtime: Runtime, database: Database, epoch: Epoch, held: list[int]) -> None:
    """Prepares a schema to hold some partitions: projections' versions, earlier epochs, and checkpoints."""
    for runner in make_runners(database).values():
        runner.upgrade()
    if checkpoints.every_or_none(database):
        return
    if epoch.number > 1 and held:
        forward_strays_of_ended_epochs(runtime.reader, runtime.writer, epoch)
        for partitions in _groups_that_fit(runtime, epoch, held):
            _fold_earlier_epochs(runtime, database, epoch, partitions)
    ends = runtime.reader.end_offsets(range(epoch.partitions))
    with database.write() as connection:
        checkpoints.seed(connection, epoch, ends, held)


def _groups_that_fit(runtime: Runtime, epoch: Epoch, partitions: list[int]) -> list[list[int]]:
    """Groups the partitions whose earlier epochs are read together, so that a short log is read only once."""
    earlier, size = runtime.reader.earlier_epochs(epoch), 1
    if earlier[0].topic_id == epoch.topic_id:  # otherwise the offsets do not tell how long the log is
        size = max(
            1, epoch.partitions * _GROUP_RECORDS // max(1, sum(runtime.reader.epoch_ends(earlier[-1])))
        )
    return [partitions[first : first + size] for first in range(0, len(partitions), size)]


def _fold_earlier_epochs(runtime: Runtime, database: Database, epoch: Epoch, partitions: list[int]) -> None:
    """Stores the trees of some partitions' spaces as the earlier epochs leave them."""
    by_space: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in runtime.reader.earlier_entries(epoch, partitions):
        by_space[entry.event.tenant, entry.event.space].append(entry)
    for key, entries in by_space.items():
        tree = refold(*key, entries)
        with database.write() as connection:
            trees.overwrite(connection, partition_of(stream_key(*key).encode(), epoch.partitions), tree)
