"""Holds a read back until the workers have dealt with the writes that it must see."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache, partial
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from treemem_core import status
from treemem_core.projections.replay import require_unparked
from treemem_core.runtime import Runtime
from treemem_core.settings import postgres_server_name
from treemem_core.store import checkpoints, projections
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import MAX_CONNECTIONS, Connection
from treemem_core.store.graph import GRAPH
from treemem_core.store.reads import SpaceReader
from treemem_events.placement import Placement
from treemem_schemas.api import LATEST, Read, Wait
from treemem_schemas.errors import Unavailable
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_services.fold_progress import (
    LogEnd,
    NotYet,
    any_stale,
    checkpoints_of_key,
    ready_positions,
    require_folded,
    require_held,
)

T = TypeVar("T")

COURTESY_SECONDS = 2.0
"""How long after the fold a read still waits for a projection to take in a write that it did not name."""
_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.05
_SLOW_READ_SECONDS = 0.5


async def eventually(attempt: Callable[[], T], deadline: float, database: str | None = None) -> T:
    """Runs `attempt` on a thread until it stops raising `NotYet`. Waiting holds no thread or connection.

    Each `database` has threads of its own, so that one which hangs keeps no read of another waiting.
    """
    started, loop = time.monotonic(), asyncio.get_running_loop()
    while True:
        try:
            return await loop.run_in_executor(_read_threads(database), copy_context().run, attempt)
        except NotYet:
            pause = min(max(_FIRST_PAUSE_SECONDS, (time.monotonic() - started) / 8), _LONGEST_PAUSE_SECONDS)
            if time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)


@cache
def _read_threads(database: str | None) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_CONNECTIONS, f"read-{database or 'any'}")


def wake(runtime: Runtime, job: str) -> None:
    """Queues a job that a read is waiting for, if this process can. The dispatcher would within a second."""
    if runtime.settings.valkey_url or runtime.settings.embedded_log:
        with suppress(Unavailable):
            runtime.enqueue(job)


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

    def from_space(home: Runtime, connection: Connection, required: list[Position]) -> T:
        nonlocal first_seen
        space = SpaceReader(connection, tenant, request.space, home.database_name)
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
                with waking_the_graph(home, projection):
                    _require_projected(space, projection, must_see, should_see)
        return answer(space)

    key = stream_key(tenant, request.space)
    log_ends = {name: LogEnd(runtime.on(name), tenant, key) for name in runtime.settings.database_names}
    home_now = partial(runtime.home_of_space, tenant, request.space)

    def attempt() -> T:
        home = home_now()  # at each attempt, since the space's partition may be moving
        of_space, log_end = partial(checkpoints_of_key, key), log_ends[home.database_name]
        return _read_if_folded(
            home, tenant, request, of_space, log_end, partial(from_space, home), to_the_end
        )

    deadline = time.monotonic() + request.timeout
    read = eventually(attempt, deadline, home_now().database_name)
    return await _unless_postgres_is_silent(runtime, lambda: [home_now()], read, deadline)


async def read_tenant(
    runtime: Runtime, tenant: str, request: Wait, answer: Callable[[Connection], T]
) -> list[T]:
    """Calls `answer` in each database that serves a partition, once it has folded what is asked."""
    log_ends = {name: LogEnd(runtime.on(name), tenant, None) for name in runtime.settings.database_names}

    def attempt() -> list[T]:
        # One placement serves for all the reads, so that no moving partition falls between two of them.
        placement = runtime.placement()
        return [
            _read_if_folded(
                runtime.on(name),
                tenant,
                request,
                partial(_at_home, placement, name),
                log_ends[name],
                lambda connection, _: answer(connection),
            )
            for name in placement.by_database()
        ]

    deadline = time.monotonic() + request.timeout
    return await _unless_postgres_is_silent(
        runtime, runtime.on_each_home, eventually(attempt, deadline), deadline
    )


def _at_home(placement: Placement, database: str, by_partition: list[Checkpoint]) -> list[Checkpoint]:
    return [
        one for one in by_partition if placement.home_of(one.partition % placement.partitions) == database
    ]


def _read_if_folded(
    home: Runtime,
    tenant: str,
    request: Wait,
    choose: Callable[[list[Checkpoint]], list[Checkpoint]],
    log_end: LogEnd,
    answer: Callable[[Connection, list[Position]], T],
    to_the_end: bool = False,
) -> T:
    """Answers from one database, or raises `NotYet` if that has not folded enough.

    `choose` picks the checkpoints that the answer rests on, and `answer` is given the positions that the
    fold had to pass.
    """
    named = [position for position in request.after if isinstance(position, Position)]
    needs_the_end = (to_the_end or LATEST in request.after) and not request.stale_ok
    ends = log_end.positions() if needs_the_end else []
    with home.database.for_tenant(tenant).read() as connection:
        by_partition = checkpoints.every(connection)
        relevant = require_held(choose(by_partition))
        if request.stale_ok:
            return answer(connection, [])
        required = [*named, *ends, *ready_positions(relevant)]
        for position in required:
            require_folded(home, by_partition, position)
        if needs_the_end or not any_stale(home, by_partition[0].epoch, named):
            return answer(connection, required)
    # The event is folded at a later position, which only the log's end covers.
    return _read_if_folded(home, tenant, request, choose, log_end, answer, to_the_end=True)


async def _unless_postgres_is_silent(
    runtime: Runtime, homes: Callable[[], list[Runtime]], read: Coroutine[Any, Any, T], deadline: float
) -> T:
    """Returns a read's result, or raises `Unavailable` at its deadline if one of its homes answers no probe.

    The deadline does not end a read that is merely slow, such as the first one of a large space.
    """

    def probe() -> dict[str, str]:
        return status.unreachable(runtime, [postgres_server_name(home.database_name) for home in homes()])

    task = asyncio.create_task(read)
    try:
        seconds = deadline - time.monotonic() - runtime.settings.probe_milliseconds / 1000
        while not (await asyncio.wait([task], timeout=max(seconds, _SLOW_READ_SECONDS)))[0]:
            # The threads of reads may all be waiting for Postgres, so the probe uses Starlette's pool.
            problems = await run_in_threadpool(probe)
            if problems and not task.done():
                raise Unavailable("; ".join(problems.values()))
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
