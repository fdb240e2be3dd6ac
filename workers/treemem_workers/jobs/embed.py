"""The embed job: gives a vector to each passage that lacks one for the current model."""

import logging
import time
from typing import TYPE_CHECKING, Any

from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_core.store import vectors
from treemem_schemas.errors import Unavailable

if TYPE_CHECKING:
    from treemem_core.models.embedder import Embedder

BATCH = 128
TURN_SECONDS = 1.0
log = logging.getLogger(__name__)


def embed(runtime: Runtime) -> None:
    if not (model := runtime.settings.embedder):
        return
    embedder = runtime.models.embedder(model)
    deadline = time.monotonic() + TURN_SECONDS
    while time.monotonic() < deadline:
        # The jobs are gone only if their vectors commit with them.
        with runtime.database.lease(), runtime.database.write() as connection:
            more, texts, nodes = vectors.take_jobs(connection, model, BATCH)
            readable = {key: text for key, text in texts.items() if embedder.supports(text)}
            made = zip(readable, _embed(embedder, [*readable.values()]), strict=True)
            if texts:
                vectors.save(connection, model, dict.fromkeys(texts) | dict(made))
                vectors.drop_unwanted(connection, model, nodes)
        if not more:
            return
    runtime.job_queue.send("embed")


def _embed(embedder: "Embedder", texts: list[str], again: bool = True) -> list[Any]:
    """A text on which the model fails gets None, and does not hold up the others."""
    try:
        return list(embedder.embed(texts)) if texts else []
    except Unavailable:
        raise
    except Exception:
        if len(texts) > 1:
            half = len(texts) // 2
            return _embed(embedder, texts[:half]) + _embed(embedder, texts[half:])
        embedder.embed(["."])  # if this raises too, the model is at fault, and the job stays queued
        if again:
            return _embed(embedder, texts, again=False)
        metrics.EMBED_FAILURES.inc()
        log.exception("the model failed on a text, which is found by its words alone")
        return [None]
