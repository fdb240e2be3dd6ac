"""Holds a read back until the workers have dealt with the writes that it must see."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from treemem_core import status
from treemem_core.projections.replay import require_unparked
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, projections
from treemem_core.store.database import Connection
from treemem_core.store.graph import GRAPH
from treemem_core.store.reads import SpaceReader
from treemem_schemas.api import LATEST, Read, Wait
from treemem_schemas.errors import Unavailable
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_services.fold_progress import (
    LogEnd,
    NotYet,
    any_stale,
    ready_positions,
    relevant_checkpoints,
    require_folded,
)

T = TypeVar("T")

COURTESY_SECONDS = 2.0
"""How long after the fold a read still waits for a projection to take in a write that it did not name."""
_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.05
_SLOW_READ_SECONDS = 0.5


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
            # In another epoch, the space may have been on any partition.
            own = [
                p
                for p in required
                if p.partition_number == position.partition_number or p.epoch != position.epoch
            ]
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

    named = [position for position in request.after if isinstance(position, Position)]
    needs_the_end = to_the_end or LATEST in request.after
    log_end = LogEnd(runtime, tenant, key)

    def attempt() -> T:
        nonlocal needs_the_end
        ends = log_end.positions() if needs_the_end and not request.stale_ok else []
        with runtime.database.for_tenant(tenant).read() as connection:
            if request.stale_ok:
                return answer(connection, [])
            by_partition = checkpoints.every(connection)
            required = [*named, *ends, *ready_positions(relevant_checkpoints(by_partition, key))]
            for position in required:
                require_folded(runtime, by_partition, position)
            if needs_the_end or not any_stale(runtime, by_partition[0].epoch, named):
                return answer(connection, required)
        needs_the_end = True  # the event is folded at a later position, which only the log's end covers
        return attempt()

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
