"""Waits until the workers have nothing left to do for what a space holds."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from uuid import UUID

from treemem_core.runtime import Runtime
from treemem_core.store import backoffs, extract_queue, trees, vectors
from treemem_core.store.database import Database
from treemem_core.store.tables import space_id
from treemem_schemas.api.common import Read
from treemem_schemas.errors import Unavailable
from treemem_schemas.position import Position
from treemem_services.freshness import NotYet, eventually, read_space

# A fact that supersedes another changes turns, which their task's summary has then to take in.
_ROUNDS = 2


async def settle(runtime: Runtime, tenant: str, request: Read) -> Position | None:
    """Extraction does not wait for more turns meanwhile."""
    deadline = time.monotonic() + request.timeout
    position = await read_space(runtime, tenant, request, lambda s: s.tree.space.position, to_the_end=True)
    if not position:
        return None
    for _ in range(_ROUNDS):
        position = await eventually(partial(_extracted, runtime, tenant, request.space, position), deadline)
    database, space = runtime.database.of(tenant), space_id(tenant, request.space)
    if runtime.settings.embedder and (last_job := await asyncio.to_thread(_last_embed_job, database, space)):
        await eventually(partial(_require_embedded, database, space, last_job), deadline)
    return position


def _extracted(runtime: Runtime, tenant: str, name: str, position: Position) -> Position:
    """The space's position, once all up to the one given is extracted."""
    space = space_id(tenant, name)
    with runtime.database.of(tenant).write() as connection:
        if not (left := extract_queue.left(connection, space, position)):
            return trees.load_spaces(connection, [(tenant, name)])[space].space.position or position
        hurried = extract_queue.hurry(connection, space, reflections_too=True)
        causes = [hold.cause for hold in backoffs.of_space(connection, tenant, name) if hold.job in left]
    if hurried and (runtime.settings.valkey_url or runtime.settings.embedded_log):
        with suppress(Unavailable):  # the dispatcher's next round does the same
            runtime.job_queue.send("extract")
    why = causes[0] if causes else "is an extract worker running?"
    raise NotYet(f"timed out with {max(left.values())} nodes yet to extract from; {why}")


def _last_embed_job(database: Database, space: UUID) -> int:
    with database.read() as connection:
        return vectors.last_job(connection, space)


def _require_embedded(database: Database, space: UUID, last_job: int) -> None:
    with database.read() as connection:
        if left := vectors.jobs_left(connection, space, last_job):
            raise NotYet(f"timed out with {left} nodes yet to embed; is an embed worker running?")
