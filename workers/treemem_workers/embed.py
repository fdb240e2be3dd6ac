"""The embed job: gives a vector to each node that lacks one for the current model."""

import logging
import time
from typing import TYPE_CHECKING, Any

from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_core.store import vectors

if TYPE_CHECKING:
    from treemem_core.text.embedder import Embedder

BATCH = 128
TURN_SECONDS = 1.0
log = logging.getLogger(__name__)


def embed(runtime: Runtime) -> None:
    if not (model := runtime.settings.embedder):
        return
    embedder = runtime.embedder()
    deadline = time.monotonic() + TURN_SECONDS
    while time.monotonic() < deadline:
        # The jobs are gone only if their vectors commit with them.
        with runtime.database.write() as connection:
            taken, texts = vectors.take_jobs(connection, model, BATCH)
            if texts:
                vectors.save(
                    connection, model, dict(zip(texts, _embed(embedder, [*texts.values()]), strict=True))
                )
        if taken < BATCH:
            return
    runtime.nudges.send("embed")


def _embed(embedder: "Embedder", texts: list[str]) -> list[Any]:
    """A text on which the model fails gets None, and does not hold up the others."""
    try:
        return embedder.embed(texts)
    except Exception:
        if len(texts) > 1:
            return [vector for text in texts for vector in _embed(embedder, [text])]
        embedder.embed(["."])  # if this raises too, the model is at fault, and the job stays queued
        metrics.EMBED_FAILURES.inc()
        log.exception("the model failed on a text, which is found by its words alone")
        return [None]
