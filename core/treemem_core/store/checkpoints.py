"""How far each partition has been folded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import orjson

from treemem_core.store.database import Connection, NoTables, scalar
from treemem_core.store.queries import query
from treemem_events.reader import Batch, Epoch
from treemem_events.routing import partition_of
from treemem_schemas.position import Position

# What the queries give as `ready_at` once Postgres has restarted, or the tables have been restored.
UNKNOWN = 10**12
_UNSEEDED = "the database has no checkpoints; run `treemem migrate`"


@dataclass(frozen=True)
class Checkpoint:
    partition: int
    epoch: Epoch
    next_offset: int
    last_offset: int | None
    last_time: datetime | None
    ready_at: int
    stopped: str | None

    def has_passed(self, position: Position) -> bool:
        return (position.epoch, position.offset) < (self.epoch.number, self.next_offset)

    def after(self, batch: Batch) -> "Checkpoint":
        if not batch.records:
            return replace(self, next_offset=batch.next_offset)
        last = batch.records[-1]
        return replace(
            self, next_offset=batch.next_offset, last_offset=last.position.offset, last_time=last.time
        )


def _checkpoint(row: tuple[Any, ...]) -> Checkpoint:
    return Checkpoint(row[0], Epoch(*row[1:4]), *row[4:])


def every(connection: Connection) -> list[Checkpoint]:
    if not (rows := connection.execute(query("checkpoints")).fetchall()):
        raise NoTables(_UNSEEDED)
    return [_checkpoint(row) for row in rows]


def of_partition(connection: Connection, partition: int) -> Checkpoint:
    if not (row := connection.execute(query("checkpoint"), {"partition": partition}).fetchone()):
        raise NoTables(_UNSEEDED)
    return _checkpoint(row)


def of_key(connection: Connection, key: str) -> Checkpoint:
    return of_partition(connection, partition_of(key.encode(), scalar(connection, "partition_count") or 1))


def seed(connection: Connection, epoch: Epoch, ends: list[int]) -> None:
    connection.execute(
        query("seed_checkpoints"),
        {"epoch": epoch.number, "topic_id": epoch.topic_id, "partitions": epoch.partitions, "ends": ends},
    )
    connection.execute(query("start_upkeep"))


def set_ready_at(connection: Connection, partition: int, end: int) -> None:
    connection.execute(query("set_ready_at"), {"partition": partition, "end": end})


def hold(connection: Connection, partition: int) -> int:
    """Keeps the fold off a partition until the transaction ends, and returns its next offset."""
    return int(scalar(connection, "hold_checkpoint", partition=partition))


def advance(connection: Connection, steps: Sequence[tuple[Checkpoint, Batch]], patient: bool) -> bool:
    """Moves each checkpoint past its batch, or none of them if someone else has moved one first.

    Unless `patient`, it is enough that someone holds one.
    """
    moves = [vars(old.after(batch)) | {"expected": old.next_offset} for old, batch in steps]
    sql = query("advance_checkpoints", if_held="" if patient else "SKIP LOCKED")
    return connection.execute(sql, {"moves": orjson.dumps(moves).decode()}).rowcount > 0


def mark_stopped(connection: Connection, partition: int, reason: str | None) -> bool:
    """Records why a partition's fold has stopped, or that it goes on. True if that is news."""
    return connection.execute(query("mark_stopped"), {"partition": partition, "reason": reason}).rowcount == 1
