"""The embed job: gives a vector to each passage that lacks one for the current model."""

import logging
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_core.search.document import SearchDocument
from treemem_core.store import vectors
from treemem_core.store.crashes import CrashGuard, Item
from treemem_core.store.database import Connection
from treemem_core.store.vectors import EmbedJob, Floats
from treemem_schemas.errors import Unavailable

if TYPE_CHECKING:
    from treemem_core.models.embedder import Embedder

BATCH_PASSAGES = 128
SLICE_SECONDS = 1.0

PassageKey = tuple[str, bytes]
"""A tenant, and the hash of a passage's text."""

log = logging.getLogger(__name__)


def embed(runtime: Runtime) -> None:
    """Embeds queued passages for a time slice, and queues itself again if work is left."""
    if not (model := runtime.settings.embedder):
        return
    embedder, guard = runtime.models.embedder(model), CrashGuard(runtime.database, "embed")
    deadline = time.monotonic() + SLICE_SECONDS
    while time.monotonic() < deadline:
        # The jobs leave the queue only if their vectors commit with them.
        with runtime.database.lease(), runtime.database.write() as connection:
            jobs = vectors.take_jobs(connection, model, BATCH_PASSAGES)
            owners, unfinished = _choose_passages(jobs)
            vectors.return_jobs(connection, unfinished)
            if texts := _passage_texts(connection, owners):
                vectors.save(connection, model, _embed_guarded(embedder, guard, texts, owners))
                vectors.drop_unwanted(connection, model, owners)
        if len(jobs) < BATCH_PASSAGES and not unfinished:
            return
    runtime.job_queue.enqueue("embed")


def _choose_passages(jobs: list[EmbedJob]) -> tuple[dict[PassageKey, EmbedJob], list[EmbedJob]]:
    """Picks a batch of passages, each with its job, and returns the jobs that have more to embed.

    A long document thus takes several batches, and no transaction lasts long.
    """
    owners: dict[PassageKey, EmbedJob] = {}
    unfinished = []
    for job in jobs:
        for text_hash in job.missing[: BATCH_PASSAGES - len(owners)]:
            owners[job.tenant, text_hash] = job
        is_cut_short = len(job.missing) > BATCH_PASSAGES
        if is_cut_short or any((job.tenant, text_hash) not in owners for text_hash in job.missing):
            unfinished.append(job)
    return owners, unfinished


def _passage_texts(connection: Connection, owners: dict[PassageKey, EmbedJob]) -> dict[PassageKey, str]:
    """Loads the text of each of these passages, unless its node has changed in the meantime."""
    jobs = {(job.space, job.id): job for job in owners.values()}
    texts = {}
    for key, node in vectors.texts_of(connection, list(jobs.values())).items():
        for text_hash, passage in zip(node.hashes, SearchDocument.loads(node.document).passages, strict=True):
            if (jobs[key].tenant, text_hash) in owners:
                texts[jobs[key].tenant, text_hash] = node.text[passage.start : passage.stop]
    return texts


def _embed_guarded(
    embedder: "Embedder", guard: CrashGuard, texts: dict[PassageKey, str], owners: dict[PassageKey, EmbedJob]
) -> dict[PassageKey, Floats | None]:
    """Embeds the texts. One that the model cannot read, or whose node keeps killing it, gets None."""
    results: dict[PassageKey, Floats | None] = dict.fromkeys(texts)

    def identify(key: PassageKey) -> Item:
        return Item(owners[key].space, owners[key].position, owners[key].id)

    def process(keys: Sequence[PassageKey]) -> None:
        results.update(zip(keys, _embed_texts(embedder, [texts[key] for key in keys]), strict=True))

    if supported := [key for key, text in texts.items() if embedder.supports(text)]:
        first_job = min(owners[key].serial for key in supported)
        guard.run([first_job], supported, identify, process, lambda *_: metrics.EMBED_FAILURES.inc())
    return results


def _embed_texts(embedder: "Embedder", texts: list[str], retry: bool = True) -> list[Floats | None]:
    """Embeds a batch. If the model raises, halves it until the text at fault stands alone, and gets None."""
    try:
        return list(embedder.embed(texts))
    except Unavailable:
        raise
    except Exception:
        if len(texts) > 1:
            half = len(texts) // 2
            return _embed_texts(embedder, texts[:half]) + _embed_texts(embedder, texts[half:])
        embedder.embed(["."])  # if this raises too, the model is at fault, and the job stays queued
        if retry:
            return _embed_texts(embedder, texts, retry=False)
        metrics.EMBED_FAILURES.inc()
        log.exception("the model failed on a text, which is found by its words alone")
        return [None]
