"""Holds a read back until the workers have dealt with the writes that it must see."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from treemem_core import status
from treemem_core.projections.replay import require_unparked
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, projections
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import Connection
from treemem_core.store.graph import GRAPH
from treemem_core.store.reads import SpaceReader
from treemem_events.routing import partition_of
from treemem_schemas.api import LATEST, Read, Wait
from treemem_schemas.errors import Halted, InvalidInput, Unavailable
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position

T = TypeVar("T")

COURTESY_SECONDS = 2.0
"""How long after the fold a read still waits for a projection to take in a write that it did not name."""
_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.05
_SLOW_READ_SECONDS = 0.5


class NotYet(Unavailable):
    """What a read is waiting for has not happened. The caller gets this error if the time runs out."""


async def eventually(attempt: Callable[[], T], deadline: float) -> T:
    """Runs `attempt` on a thread until it stops raising `NotYet`. Waiting holds no thread or connection."""
    started = time.monotonic()
    while True:
        try:
            return await asyncio.to_thread(attempt)
        except NotYet:
            pause = min(max(_FIRST_PAUSE_SECONDS, (time.monotonic() - started) / 8), _LONGEST_PAUSE_SECONDS)
            if time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)


def wake(runtime: Runtime, job: str) -> None:
    """Queues a job that a read is waiting for, if this process can. The dispatcher would within a second."""
    if runtime.settings.valkey_url or runtime.settings.embedded_log:
        with suppress(Unavailable):
            runtime.job_queue.enqueue(job)


@contextmanager
def waking_the_graph(runtime: Runtime, projection: str) -> Iterator[None]:
    """Wakes the graph's job if the block has to wait for that projection. The fold wakes only search."""
    try:
        yield
    except NotYet:
        if projection == GRAPH:
            wake(runtime, GRAPH)
        raise


async def read_space(
    runtime: Runtime,
    tenant: str,
    request: Read,
    answer: Callable[[SpaceReader], T],
    *,
    to_the_end: bool = False,
    even_if_parked: bool = False,
    uses: Sequence[str] = (),
) -> T:
    """Calls `answer` in a transaction that sees the positions which the request names.

    With `to_the_end`, it also sees all that the space's partition holds now. `uses` names the projections
    that the answer reads, which are waited for too. Raises `Halted` if the space is parked.
    """
    last_chance = time.monotonic() + request.timeout - 2 * _LONGEST_PAUSE_SECONDS
    first_seen = ""

    def from_space(connection: Connection, required: list[Position]) -> T:
        nonlocal first_seen
        space = SpaceReader(connection, tenant, request.space)
        space.tree.policy = runtime.policies.current(tenant, request.space)
        if not (request.stale_ok or even_if_parked):
            require_unparked(space.tree.space)
        if uses and not request.stale_ok and (position := space.tree.space.position):
            first_seen = first_seen or position
            own = [p for p in required if p.partition_number == position.partition_number]
            must_see = max(own, default=projections.BEFORE_ALL)
            # Another client may have been told that its write was applied, and have passed the word on.
            should_see = first_seen if time.monotonic() < last_chance else must_see
            for projection in uses:
                with waking_the_graph(runtime, projection):
                    _require_projected(space, projection, must_see, should_see)
        return answer(space)

    key = stream_key(tenant, request.space)
    return await _when_folded(runtime, tenant, request, key, from_space, to_the_end)


async def read_tenant(runtime: Runtime, tenant: str, request: Wait, answer: Callable[[Connection], T]) -> T:
    """Calls `answer` in a transaction that sees the request's positions, for a read across all spaces."""
    return await _when_folded(runtime, tenant, request, None, lambda connection, _: answer(connection))


async def _when_folded(
    runtime: Runtime,
    tenant: str,
    request: Wait,
    key: str | None,
    answer: Callable[[Connection, list[Position]], T],
    to_the_end: bool = False,
) -> T:
    """Answers in the first transaction that sees enough of a stream key's partition, or of all partitions.

    `answer` is given the positions that the fold had to pass.
    """

    def relevant_checkpoints(by_partition: list[Checkpoint]) -> list[Checkpoint]:
        relevant = [by_partition[partition_of(key.encode(), len(by_partition))]] if key else by_partition
        for checkpoint in relevant:
            _require_running(checkpoint)
        return relevant

    @cache  # so that the target stays put while the read waits
    def end_offsets() -> dict[int, int]:
        if request.stale_ok or not (to_the_end or LATEST in request.after):
            return {}
        with runtime.database.for_tenant(tenant).read() as connection:
            relevant = relevant_checkpoints(checkpoints.every(connection))
        partitions = range(relevant[0].partition, relevant[-1].partition + 1)
        return dict(zip(partitions, runtime.reader.uncommitted.end_offsets(partitions), strict=True))

    def attempt() -> T:
        ends = end_offsets()
        with runtime.database.for_tenant(tenant).read() as connection:
            if request.stale_ok:
                return answer(connection, [])
            by_partition = checkpoints.every(connection)
            required = [position for position in request.after if isinstance(position, Position)]
            for checkpoint in relevant_checkpoints(by_partition):
                if checkpoint.ready_at == checkpoints.UNKNOWN:
                    raise NotYet("Postgres may have been restored, and no fold worker has looked at it since")
                if end := max(checkpoint.ready_at, ends.get(checkpoint.partition, 0)):
                    required.append(Position.of(checkpoint.epoch.number, checkpoint.partition, end - 1))
            for position in required:
                _require_folded(by_partition, position)
            return answer(connection, required)

    deadline = time.monotonic() + request.timeout
    return await _unless_postgres_is_silent(runtime, eventually(attempt, deadline), deadline)


async def _unless_postgres_is_silent(runtime: Runtime, read: Coroutine[Any, Any, T], deadline: float) -> T:
    """Returns a read's result, or raises `Unavailable` at its deadline if Postgres answers no probe.

    The deadline does not end a read that is merely slow, such as the first one of a large space.
    """
    task = asyncio.create_task(read)
    try:
        seconds = deadline - time.monotonic() - runtime.settings.probe_milliseconds / 1000
        while not (await asyncio.wait([task], timeout=max(seconds, _SLOW_READ_SECONDS)))[0]:
            # The threads of reads may all be waiting for Postgres, so the probe uses Starlette's pool.
            problems = await run_in_threadpool(status.unreachable, runtime, ["postgres"])
            if problems and not task.done():
                raise Unavailable(problems["postgres"])
            seconds = 0
        return task.result()
    finally:
        task.cancel()


def _require_projected(space: SpaceReader, projection: str, must_see: str, should_see: str) -> None:
    """Raises `NotYet` until a projection has passed `must_see` and, unless it lags, `should_see` too."""
    oldest = projections.oldest_entry(space.connection, projection, space.id, max(must_see, should_see))
    if oldest and (oldest.position <= must_see or oldest.age_seconds < COURTESY_SECONDS):
        raise NotYet(
            f"timed out waiting for the {projection} projection, which is {oldest.age_seconds:.0f} s behind "
            f"in this space. Check that a {projection} worker is running, or read with stale_ok"
        )


def _require_folded(by_partition: list[Checkpoint], position: Position) -> None:
    """Raises `NotYet` until the fold has passed a position."""
    if position.partition_number >= len(by_partition) or position.epoch > by_partition[0].epoch.number:
        raise InvalidInput(f"the position {position} is not of this log")
    checkpoint = by_partition[position.partition_number]
    if not checkpoint.has_passed(position):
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
