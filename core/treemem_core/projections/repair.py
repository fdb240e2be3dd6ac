"""Repairs one space for an operator: folds it again, with or without an event that is in its way."""

from treemem_core.projections.replay import SpaceLog
from treemem_core.projections.tree import FOLD
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, crashes, trees
from treemem_core.store.crashes import CrashGuard, Item
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import space_id
from treemem_core.tree.fold import skipped_positions
from treemem_core.tree.state import Tree
from treemem_events.codec import encode
from treemem_schemas.errors import InvalidInput, NotFound
from treemem_schemas.events import Erased, ErasedAll, Skipped
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_schemas.writes import make_event


def rebuild_space(runtime: Runtime, tenant: str, name: str) -> Tree:
    """Folds one space again, up to its partition's checkpoint, and replaces its rows in one transaction.

    Whatever was set aside in the space is tried again, except an event that has been skipped.
    """
    runtime = runtime.home_of_space(tenant, name)
    with runtime.database.read() as connection:
        checkpoint = checkpoints.of_key(connection, stream_key(tenant, name))
    reached = runtime.tree_projection.catch_up(checkpoint.partition)
    space_log = SpaceLog(runtime.reader, checkpoint.epoch, tenant, name).read_to(reached)
    with runtime.database.write() as connection:
        crashes.retry_space(connection, space_id(tenant, name), skipped_positions(space_log.entries))
    with runtime.database.write() as connection:
        end = checkpoints.lock(connection, checkpoint.partition)
        checkpoints.of_partition(connection, checkpoint.partition).require_epoch(checkpoint.epoch)
        if not space_log.read_to(end).entries:
            raise NotFound(f"the log has no events of the space {name!r} in the tenant {tenant!r}")
        tree = runtime.tree_projection.refold(space_log)
        trees.overwrite(connection, checkpoint.partition, tree)
    return tree


def skip(runtime: Runtime, tenant: str, name: str, position: Position | None = None) -> tuple[Position, Tree]:
    """Records in the log that an event is to be passed over, and folds its space again without it.

    By default that is the event at which the space is parked. Returns its position, and the new tree.
    """
    runtime = runtime.home_of_space(tenant, name)
    with runtime.database.read() as connection:
        space = SpaceReader(connection, tenant, name)
        checkpoint = checkpoints.of_key(connection, stream_key(tenant, name))
        position = position or space.tree.space.parked_at
        if not position:
            raise InvalidInput(
                f"the space {name!r} in the tenant {tenant!r} is not parked; name an event with --position"
            )
        line = space.journal_line(position)
    if line and line.outcome == "applied" and line.type in (Erased.TYPE, ErasedAll.TYPE, Skipped.TYPE):
        raise InvalidInput(f"the event at {position} is an erasure or a skip, which cannot be undone")
    if not line and position != space.tree.space.parked_at:
        space_log = SpaceLog(runtime.reader, checkpoint.epoch, tenant, name).read_to()
        space_log.locate(position)
        if all(entry.position != position for entry in space_log.entries):
            raise NotFound(f"the space {name!r} in the tenant {tenant!r} has no event at {position}")
    order = make_event(Skipped, tenant, {"space": name, "position": position})
    runtime.writer.append([encode(order, runtime.settings.limits)])
    # The order comes later in the log than the event, so the fold has to get past the event without it.
    CrashGuard(runtime.database, FOLD).set_aside(Item(space.id, position), "an operator skipped it")
    return position, rebuild_space(runtime, tenant, name)
