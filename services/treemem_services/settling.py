"""Waits until the workers have nothing left to do for what a space holds."""

import time
from functools import partial
from uuid import UUID

from treemem_core.models.reading import base_model_of
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs, checkpoints, extract_queue, projections, trees, vectors
from treemem_core.store.database import Connection, Database
from treemem_core.store.tables import space_id
from treemem_schemas.api import Read
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_services.attachments import wait_for_ocr
from treemem_services.fold_progress import NotYet
from treemem_services.freshness import eventually, read_space, wake, waking_the_graph

# A fact that supersedes another changes its turns, which their task's summary then has to take in.
_EXTRACTION_ROUNDS = 2


async def settle(runtime: Runtime, tenant: str, request: Read) -> Position | None:
    """Waits for the fold, the projections, OCR, extraction and embedding, and returns the space's position.

    It makes extraction due at once, instead of letting it wait for more turns.
    """
    deadline = time.monotonic() + request.timeout
    await wait_for_ocr(runtime, tenant, request, deadline)
    position, home = await read_space(
        runtime, tenant, request, lambda s: (s.tree.space.position, s.database_name), to_the_end=True
    )
    if not position:
        return None
    runtime = runtime.on(home)
    for _ in range(_EXTRACTION_ROUNDS):
        attempt = partial(_require_extracted, runtime, tenant, request.space, position)
        position = await eventually(attempt, deadline, home)
    database, space = runtime.database.for_tenant(tenant), space_id(tenant, request.space)
    last_job = await eventually(partial(_last_embed_job, runtime, database, space, position), deadline, home)
    if runtime.settings.embedder and last_job:
        await eventually(partial(_require_embedded, database, space, last_job), deadline, home)
    await eventually(
        partial(_require_still_held, database, stream_key(tenant, request.space)), deadline, home
    )
    return position


def _require_still_held(database: Database, key: str) -> None:
    """Raises `NotHeld` if the space has been moved away meanwhile, which empties its queues too."""
    with database.read() as connection:
        checkpoints.of_key(connection, key)


def _require_projected(runtime: Runtime, connection: Connection, space: UUID, position: Position) -> None:
    for name in runtime.runners:
        with waking_the_graph(runtime, name):
            if projections.oldest_entry(connection, name, space, position):
                raise NotYet(f"timed out waiting for the {name} projection; is a {name} worker running?")


def _require_extracted(runtime: Runtime, tenant: str, name: str, position: Position) -> Position:
    """Returns the space's present position, once everything up to the one given has been extracted."""
    space = space_id(tenant, name)
    with runtime.database.for_tenant(tenant).write() as connection:
        _require_projected(runtime, connection, space, position)
        left = extract_queue.count_left(connection, space, position)
        if not left:
            return trees.load_spaces(connection, [(tenant, name)])[space].space.position or position
        hurried = extract_queue.hurry(connection, space, reflections_too=True)
        causes = [
            backoff.cause for backoff in backoffs.of_space(connection, tenant, name) if backoff.job in left
        ]
    if hurried:
        wake(runtime, "extract")
    if "facts" in left and not causes and base_model_of(runtime.settings.embedder):
        # Extraction waits for the readings that the embed job stores, so that job may be the one at fault.
        database = runtime.database.for_tenant(tenant)
        _require_embedded(database, space, _last_embed_job(runtime, database, space, position))
    cause = causes[0] if causes else "is an extract worker running?"
    raise NotYet(f"timed out with {max(left.values())} nodes yet to extract from; {cause}")


def _last_embed_job(runtime: Runtime, database: Database, space: UUID, position: Position) -> int:
    """Returns the space's newest embed job, once search has queued all of those up to a position."""
    with database.read() as connection:
        _require_projected(runtime, connection, space, position)
        return vectors.last_job(connection, space)


def _require_embedded(database: Database, space: UUID, last_job: int) -> None:
    with database.read() as connection:
        if left := vectors.jobs_left(connection, space, last_job):
            causes = [one.cause for one in backoffs.of_space(connection, "", "") if one.job == backoffs.EMBED]
            cause = causes[0] if causes else "is an embed worker running?"
            raise NotYet(f"timed out with {left} nodes yet to embed; {cause}")
