"""Gets the readings for a batch of extraction: from the store, or else by running the reading model."""

import logging
import threading
from collections.abc import Sequence

from cachetools import TTLCache

from treemem_core import metrics
from treemem_core.extraction.readings import Readings
from treemem_core.models.reading import READING_MODEL, Reading, base_model_of
from treemem_core.runtime import Runtime
from treemem_core.search.document import text_hash
from treemem_core.store import backoffs, vectors
from treemem_core.store.extract_queue import Due, Queued
from treemem_core.store.tables import space_id
from treemem_schemas.errors import Unavailable
from treemem_workers.jobs.llm_extractor import BackOff

# Extraction waits for the embed job to read a batch, unless more jobs than this are ahead of the batch.
_MAX_JOBS_AHEAD = 2000
# The readings that this process made itself, by tenant and hash of the passage. Each takes about 1 kB.
_recent: TTLCache[tuple[str, bytes], Reading] = TTLCache(maxsize=20_000, ttl=3600)
_recent_lock = threading.Lock()

log = logging.getLogger(__name__)


def awaits_embedding(runtime: Runtime, due: Due, queued: list[Queued]) -> bool:
    """Returns whether the embed job is about to store a batch's readings, which saves making them twice."""
    if not _needs_readings(runtime, due) or not base_model_of(runtime.settings.embedder):
        return False
    space, ids = space_id(due.tenant, due.space), [entry.id for entry in queued]
    with runtime.database.read() as connection:
        if runtime.settings.extraction.by_llm and backoffs.is_embedding_paused(connection):
            return False
        return vectors.any_embedded_soon(connection, space, ids, _MAX_JOBS_AHEAD)


def readings_for(runtime: Runtime, due: Due) -> Readings | None:
    """Returns the source of a batch's readings, or None if extraction goes without the reading model.

    With the default settings, turns wait for a model that cannot be loaded. A deployment that has chosen an
    embedder or an LLM of its own may have no way to download it, so there extraction goes on without it.
    """
    if not _needs_readings(runtime, due):
        return None
    settings = runtime.settings
    is_the_embedder = bool(base_model_of(settings.embedder))
    model = settings.embedder if settings.embedder and is_the_embedder else READING_MODEL
    if settings.extraction.by_llm or (settings.embedder and not is_the_embedder):
        try:
            runtime.models.embedder(model)
        except Unavailable as error:
            metrics.READER_FALLBACKS.inc()
            log.warning("extraction goes without the reading model", extra={"cause": str(error)})
            return None

    def stored(texts: Sequence[str]) -> dict[str, Reading]:
        by_hash = {text_hash(text): text for text in texts}
        with _recent_lock:
            found = {
                text: known for key, text in by_hash.items() if (known := _recent.get((due.tenant, key)))
            }
        if is_the_embedder:
            with runtime.database.read() as connection:
                rows = vectors.readings(connection, due.tenant, model, list(by_hash))
            found |= {by_hash[key]: Reading.from_bytes(data) for key, data in rows.items()}
        return found

    def read(texts: Sequence[str]) -> list[Reading]:
        try:
            embedder = runtime.models.embedder(model)
        except Unavailable as error:
            raise ModelUnavailable(str(error)) from None
        readings = [reading for _, reading in embedder.embed_passages(texts) if reading]
        with _recent_lock:
            _recent.update(zip(((due.tenant, text_hash(text)) for text in texts), readings, strict=True))
        return readings

    return Readings(stored, read)


class ModelUnavailable(BackOff, Unavailable):
    """Pauses everyone's extraction of facts. It is an outage, so no node is passed over because of it."""


def _needs_readings(runtime: Runtime, due: Due) -> bool:
    by = runtime.settings.extraction.by
    return due.job == "facts" and (by == "learned" or (by == "llm" and bool(runtime.settings.embedder)))
