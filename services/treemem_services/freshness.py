"""Holds a read back until the fold has passed the writes that it must see."""

import asyncio
import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from treemem_core.projections.replay import require_unparked
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import Connection
from treemem_core.store.reads import SpaceReader
from treemem_events.routing import partition_of
from treemem_schemas.api.common import LATEST, Read, Wait
from treemem_schemas.errors import Halted, InvalidInput, Unavailable
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position

T = TypeVar("T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


class NotYet(Unavailable):
    """What the read waits for has not happened. This is the error if its time runs out."""


async def eventually(attempt: Callable[[], T], deadline: float) -> T:
    """Runs `attempt` on a thread until it stops raising NotYet. Waiting holds no thread or connection."""
    started = time.monotonic()
    while True:
        try:
            return await asyncio.to_thread(attempt)
        except NotYet:
            pause = min(max(_FIRST_PAUSE, (time.monotonic() - started) / 8), _LONGEST_PAUSE)
            if time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)


async def read_space(
    runtime: Runtime,
    tenant: str,
    request: Read,
    answer: Callable[[SpaceReader], T],
    *,
    to_the_end: bool = False,
    even_if_parked: bool = False,
) -> T:
    def from_space(connection: Connection) -> T:
        space = SpaceReader(connection, tenant, request.space)
        space.tree.policy = runtime.policies.current(tenant, request.space)
        if not (request.stale_ok or even_if_parked):
            require_unparked(space.tree.space)
        return answer(space)

    key = stream_key(tenant, request.space)
    return await when_folded(runtime, tenant, request, key, from_space, to_the_end)


async def when_folded(
    runtime: Runtime,
    tenant: str,
    request: Wait,
    key: str | None,
    answer: Callable[[Connection], T],
    to_the_end: bool = False,
) -> T:
    """Answers in the first transaction that sees enough of a key's partition, or of every partition."""

    def concerned(folded: list[Checkpoint]) -> list[Checkpoint]:
        own = [folded[partition_of(key.encode(), len(folded))]] if key else folded
        for checkpoint in own:
            _require_running(checkpoint)
        return own

    @cache
    def log_ends() -> dict[int, int]:
        if request.stale_ok or not (to_the_end or LATEST in request.after):
            return {}
        with runtime.database.of(tenant).read() as connection:
            own = concerned(checkpoints.every(connection))
        partitions = range(own[0].partition, own[-1].partition + 1)
        return dict(zip(partitions, runtime.reader.end_offsets(partitions), strict=True))

    def attempt() -> T:
        ends = log_ends()
        with runtime.database.of(tenant).read() as connection:
            if not request.stale_ok:
                folded = checkpoints.every(connection)
                wanted = [position for position in request.after if isinstance(position, Position)]
                for own in concerned(folded):
                    if own.ready_at == checkpoints.UNKNOWN:
                        raise NotYet(
                            "Postgres may have been restored, and no fold worker has looked at it since"
                        )
                    if end := max(own.ready_at, ends.get(own.partition, 0)):
                        wanted.append(Position.of(own.epoch.number, own.partition, end - 1))
                for position in wanted:
                    _require_passed(folded, position)
            return answer(connection)

    return await eventually(attempt, time.monotonic() + request.timeout)


def _require_passed(folded: list[Checkpoint], position: Position) -> None:
    if position.partition_number >= len(folded) or position.epoch > folded[0].epoch.number:
        raise InvalidInput(f"the position {position} is not of this log")
    if not (checkpoint := folded[position.partition_number]).has_passed(position):
        _require_running(checkpoint)
        raise NotYet(
            f"timed out waiting for the fold to pass {position}; it is at offset {checkpoint.next_offset}. "
            "Check that the dispatcher and a fold worker are running, or read with stale_ok"
        )


def _require_running(checkpoint: Checkpoint) -> None:
    if checkpoint.stopped:
        raise Halted(
            f"the fold has stopped: {checkpoint.stopped}. Until an operator acts, read with stale_ok"
        )
