"""Stores how far the fold has got on each partition."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import orjson
from psycopg import errors

from treemem_core.store.database import Connection, Database, NoTables, scalar
from treemem_core.store.queries import query
from treemem_events.codec import Record
from treemem_events.epochs import Epoch
from treemem_events.reader import Batch
from treemem_events.routing import partition_of
from treemem_schemas.errors import Unavailable
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position

UNKNOWN = 10**12
"""The value of `ready_at` after Postgres has restarted, or the tables have been restored from a backup."""

_UNSEEDED = "the database has no checkpoints; run `treemem migrate`"


class NotHeld(Unavailable):
    """A partition's rows are not in this database, because they have been moved to another."""


@dataclass(frozen=True)
class Checkpoint:
    """The fold's state on one partition."""

    partition: int
    epoch: Epoch
    next_offset: int
    last_offset: int | None
    last_time: datetime | None
    """The append time of the last record folded, by which the fold knows that the log is still the same."""
    ready_at: int
    """The log's end when the tables were made or restored. Reads wait until the fold has got there."""
    stopped: str | None
    """Why the fold has stopped, if it has."""
    is_held: bool
    """Whether this database has the partition's rows. If it has not, only `epoch` means anything."""

    def require_held(self) -> "Checkpoint":
        """Returns this checkpoint, or raises `NotHeld`."""
        if not self.is_held:
            raise NotHeld(
                f"partition {self.partition} is in another database. If this lasts, check that every role "
                "has each TREEMEM_DATABASE_<NAME>_URL, and see `treemem status`"
            )
        return self

    def has_passed(self, position: Position) -> bool:
        """Returns whether the record at a position has been folded."""
        return (position.epoch, position.offset) < (self.epoch.number, self.next_offset)

    def require_epoch(self, epoch: Epoch) -> None:
        """Raises `Unavailable` if this checkpoint is no longer in the epoch in which some work began."""
        if self.epoch != epoch:
            raise Unavailable("the log has been repartitioned meanwhile; try again")

    def ends_at(self, records: Sequence[Record]) -> bool:
        """Returns whether these are exactly the one record that was folded last."""
        return [(one.position.offset, one.time) for one in records] == [(self.last_offset, self.last_time)]

    def after(self, batch: Batch) -> "Checkpoint":
        """Returns the checkpoint as it is once a batch has been folded."""
        if not batch.records:
            return replace(self, next_offset=batch.next_offset)
        last = batch.records[-1]
        return replace(
            self, next_offset=batch.next_offset, last_offset=last.position.offset, last_time=last.time
        )


def every(connection: Connection) -> list[Checkpoint]:
    """Returns the checkpoints of all partitions, in order, whether or not this database holds them."""
    if not (rows := connection.execute(query("checkpoints")).fetchall()):
        raise NoTables(_UNSEEDED)
    return [Checkpoint(row[0], Epoch(*row[1:4]), *row[4:]) for row in rows]


def every_or_none(database: Database) -> list[Checkpoint]:
    """Returns the checkpoints of all partitions, or none if the tables are missing or new."""
    try:
        with database.read() as connection:
            return every(connection)
    except NoTables:
        return []


def of_partition(connection: Connection, partition: int) -> Checkpoint:
    """Returns the checkpoint of one partition. Raises `NotHeld` if another database has it."""
    return every(connection)[partition].require_held()


def of_key(connection: Connection, key: str) -> Checkpoint:
    """Returns the checkpoint of the partition of the space with this stream key. Raises `NotHeld`."""
    checkpoints = every(connection)
    return checkpoints[partition_of(key.encode(), len(checkpoints))].require_held()


def seed(connection: Connection, epoch: Epoch, end_offsets: list[int], held: Collection[int]) -> None:
    """Creates any checkpoints that are missing, at the start of the log. `held` are this database's own."""
    params = {"epoch": epoch.number, "topic_id": epoch.topic_id, "partitions": epoch.partitions}
    connection.execute(query("seed_checkpoints"), params | {"ends": end_offsets, "held": list(held)})
    connection.execute(query("start_upkeep"))


def move_to_epoch(
    connection: Connection, ended: Epoch, epoch: Epoch, starts: list[int], ends: list[int]
) -> None:
    """Puts every checkpoint at the start of the next epoch, and every space on its new partition.

    It does nothing if someone else has already done so, or if a long transaction is in the way. `ends` are
    where reads need the fold to be.
    """
    try:
        with connection.transaction():
            connection.execute(query("lock_all_checkpoints"))
    except errors.LockNotAvailable:
        return  # Readers queue behind the request, so it gives way to them, and the caller asks again.
    before = every(connection)
    if before[0].epoch != ended:
        return
    connection.execute(query("drop_checkpoints"))
    seed(
        connection, epoch, ends, [one for one in range(epoch.partitions) if before[one % len(before)].is_held]
    )
    connection.execute(query("start_checkpoints_at"), {"starts": starts})
    connection.execute(query("make_upkeep_due"))
    spaces = connection.execute(query("space_keys")).fetchall()
    partitions = [
        partition_of(stream_key(tenant, name).encode(), epoch.partitions) for _, tenant, name in spaces
    ]
    connection.execute(query("move_spaces"), {"spaces": [row[0] for row in spaces], "partitions": partitions})


def set_ready_at(connection: Connection, partition: int, end: int) -> None:
    """Records the offset that the fold has to reach before reads can trust a partition's rows."""
    connection.execute(query("set_ready_at"), {"partition": partition, "end": end})


def lock(connection: Connection, partition: int) -> int:
    """Keeps the fold off a partition until the transaction ends, and returns its next offset."""
    return int(scalar(connection, "lock_checkpoint", partition=partition))


def advance(connection: Connection, steps: Sequence[tuple[Checkpoint, Batch]], wait_for_lock: bool) -> bool:
    """Moves each checkpoint past its batch, and returns whether it did.

    If someone else has moved one first, none is moved. With `wait_for_lock=False`, it also returns at
    once if any checkpoint row is locked.
    """
    moves = [
        vars(old.after(batch)) | {"expected": old.next_offset, "epoch": old.epoch.number}
        for old, batch in steps
    ]
    sql = query("advance_checkpoints", if_locked="" if wait_for_lock else "SKIP LOCKED")
    return connection.execute(sql, {"moves": orjson.dumps(moves).decode()}).rowcount > 0


def mark_stopped(connection: Connection, partition: int, reason: str | None) -> bool:
    """Records why a partition's fold has stopped, or None if it runs. Returns whether that is a change."""
    return connection.execute(query("mark_stopped"), {"partition": partition, "reason": reason}).rowcount == 1
