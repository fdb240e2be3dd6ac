"""Makes the database: empty, to be filled by the workers, or whole, beside the one that is serving."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from treemem_core.projections import parallel
from treemem_core.projections.replay import SpaceLog, refold
from treemem_core.projections.tree import TreeProjection
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs, checkpoints, schema, trees, vectors
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import Database, NoTables
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.state import Tree
from treemem_events.codec import decode, encode
from treemem_events.reader import BATCH_RECORDS, Epoch
from treemem_schemas.errors import Conflict, Halted, InvalidInput, NotFound, Unavailable
from treemem_schemas.events import Entry, Skipped
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event

# A shorter log is folded before more processes have started.
LONG_LOG = 10_000
_PASSES = 10


def migrate(runtime: Runtime) -> list[int]:
    """Brings the tables up to date, and creates the log unless the tables already follow one."""
    applied = schema.migrate(runtime.database)
    if folded := _checkpoints(runtime.database):
        runtime.topics.check(folded[0].epoch)
    epoch = runtime.topics.create(runtime.settings.partitions, runtime.settings.limits.event_bytes)
    _seed(runtime, runtime.database, epoch)
    return applied


def rebuild(
    runtime: Runtime, progress: Callable[[int], object] = int, abandon: bool = False, jobs: int = 1
) -> int:
    """Folds the whole log into fresh tables, and switches to them. Returns how many offsets that was.

    Only with `abandon` does it drop tables that hold what the log does not. `jobs` processes fold a long log.
    """
    live, epoch = runtime.database, runtime.reader.require_epoch()
    schema.require_droppable(live)
    try:
        for checkpoint in () if abandon else _checkpoints(live):
            runtime.tree_projection.check(checkpoint)
    except Halted as error:
        raise Halted(f"{error}. The database may hold the only copy, so it was not rebuilt") from None

    with _second_schema(live) as fresh:
        _seed(runtime, fresh, epoch)
        projector = TreeProjection(fresh, runtime.reader, runtime.topics)
        reached = [0] * epoch.partitions

        def catch_up() -> int:
            before = sum(reached)
            for partition, end in enumerate(runtime.reader.end_offsets(range(epoch.partitions))):
                if reached[partition] < end:
                    reached[partition] = projector.catch_up(partition, progress=progress)
            return sum(reached) - before

        runtime.topics.check(epoch)
        if jobs > 1 and sum(ends := runtime.reader.end_offsets(range(epoch.partitions))) >= LONG_LOG:
            parallel.fold_up_to(runtime.settings, fresh.schema, ends, jobs, progress)
        catch_up()
        schema.analyze(fresh)
        with fresh.write() as connection:
            vectors.reuse(connection, live, runtime.settings.embedder)
            backoffs.copy_spending(connection, live)
        for _ in range(_PASSES):
            if catch_up() < BATCH_RECORDS:
                break
        schema.switch(live, fresh, catch_up)
    return sum(reached)


def rebuild_space(runtime: Runtime, tenant: str, name: str) -> Tree:
    """Folds one space again, up to its partition's checkpoint, and replaces its rows in one transaction."""
    with runtime.database.read() as connection:
        checkpoint = checkpoints.of_key(connection, stream_key(tenant, name))
    runtime.tree_projection.catch_up(checkpoint.partition)
    entries = SpaceLog(runtime.reader, checkpoint.epoch, tenant, name).read_to(checkpoint.next_offset)
    with runtime.database.write() as connection:
        if not entries.read_to(checkpoints.hold(connection, checkpoint.partition)).entries:
            raise NotFound(f"the log has no events of the space {name!r} in the tenant {tenant!r}")
        tree = entries.tree()
        trees.overwrite(connection, checkpoint.partition, tree)
    return tree


def skip(runtime: Runtime, tenant: str, name: str) -> tuple[Position, Tree]:
    """Orders, in the log, that the event which parked a space be passed over, and folds the space again."""
    with runtime.database.read() as connection:
        position = SpaceReader(connection, tenant, name).tree.space.parked_at
    if not position:
        raise InvalidInput(f"the space {name!r} in the tenant {tenant!r} is not parked")
    order = make_event(Skipped, tenant, {"space": name, "position": position})
    runtime.writer.append([encode(order, runtime.settings.limits)])
    return position, rebuild_space(runtime, tenant, name)


@contextmanager
def _second_schema(live: Database) -> Iterator[Database]:
    fresh = Database(live.url, f"{live.schema}_rebuild", size=2, role=live.role)
    with closing(fresh), live.lock("rebuild", leased=False) as held:
        if not held:
            raise Conflict("another rebuild is running")
        schema.drop(fresh)  # left by a rebuild that was killed
        schema.migrate(fresh)
        try:
            yield fresh
        except BaseException:
            with suppress(Unavailable):
                schema.drop(fresh)
            raise


def _checkpoints(database: Database) -> list[Checkpoint]:
    try:
        with database.read() as connection:
            return checkpoints.every(connection)
    except NoTables:
        return []


def _seed(runtime: Runtime, database: Database, epoch: Epoch) -> None:
    if epoch.number > 1 and not _checkpoints(database):
        for partition in range(epoch.partitions):
            _fold_earlier_epochs(runtime, database, epoch, partition)
    ends = runtime.reader.end_offsets(range(epoch.partitions))
    with database.write() as connection:
        checkpoints.seed(connection, epoch, ends)


def _fold_earlier_epochs(runtime: Runtime, database: Database, epoch: Epoch, partition: int) -> None:
    by_space: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for record in runtime.reader.scan_earlier_epochs(epoch, partition):
        if isinstance(entry := decode(record, epoch.partitions), Entry):
            by_space[entry.event.tenant, entry.event.space].append(entry)
    for key, entries in by_space.items():
        tree = refold(*key, entries)
        with database.write() as connection:
            trees.overwrite(connection, partition, tree)
