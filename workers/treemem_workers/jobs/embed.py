"""The embed job: gives a vector to each passage that lacks one for the current model."""

import logging
import time
from collections.abc import Container, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from treemem_core import logs, metrics
from treemem_core.extraction.forget_requests import asks_to_forget
from treemem_core.model_names import ENDPOINT_PREFIX
from treemem_core.models.endpoint import PartlyEmbedded, retry_after
from treemem_core.models.reading import Reading
from treemem_core.runtime import Runtime
from treemem_core.search.document import SearchDocument
from treemem_core.store import backoffs, extract_queue, tenants, vectors
from treemem_core.store.crashes import CrashGuard, Item
from treemem_core.store.database import Connection
from treemem_core.store.extract_queue import Queued
from treemem_core.store.vectors import EmbedJob, StoredEmbedding
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.position import Position

if TYPE_CHECKING:
    from treemem_core.models.embedder import Embedder

BATCH_PASSAGES = 128
SHARED_BATCH_PASSAGES = 16
"""With several tenants, a local model starts with this many, since a new write waits for two batches."""
_QUICK_BATCH_SECONDS = 0.15
SLICE_SECONDS = 1.0

PassageKey = tuple[str, bytes]
"""A tenant, and the hash of a passage's text."""
_Results = dict[PassageKey, StoredEmbedding]

log = logging.getLogger(__name__)


def embed(runtime: Runtime) -> None:
    """Embeds queued passages for a time slice, and queues itself again if work is left.

    A failure starts a back-off for all embed workers, whose cause `status` and `settle` report.
    """
    if not (model := runtime.settings.embedder):
        return
    with runtime.database.read() as connection:
        if backoffs.is_embedding_paused(connection):
            return
        is_shared = not model.startswith(ENDPOINT_PREFIX) and tenants.are_several(connection)
    try:
        embedder = runtime.models.embedder(model)
        deadline = time.monotonic() + SLICE_SECONDS
        size = SHARED_BATCH_PASSAGES if is_shared else BATCH_PASSAGES
        while (started := time.monotonic()) < deadline:
            if not _embed_batch(runtime, embedder, size):
                return
            if time.monotonic() - started < _QUICK_BATCH_SECONDS:
                size = min(2 * size, BATCH_PASSAGES)
    except Exception as error:
        with runtime.database.write() as connection:
            backoffs.start_embedding(connection, logs.describe(error), retry_after(error))
        raise
    runtime.enqueue("embed")


def _embed_batch(runtime: Runtime, embedder: "Embedder", size: int) -> bool:
    """Embeds one batch of at most `size` passages, and returns whether more is queued.

    If the model fails part of the way, the vectors that it gave are saved before its error is raised.
    """
    results: _Results = {}
    failure = None
    # The jobs leave the queue only if their vectors commit with them.
    with runtime.database.lease(), runtime.database.write() as connection:
        jobs = vectors.take_jobs(connection, embedder.name, size)
        owners, unfinished = _choose_passages(jobs, size)
        texts = _passage_texts(connection, owners)
        try:
            _embed_guarded(embedder, CrashGuard(runtime.database, "embed"), texts, owners, results)
        except TreememError as error:
            failure = error
            unfinished = [job for job in jobs if _is_unfinished(job, results, size)]
        vectors.return_jobs(connection, unfinished)
        if results:
            vectors.save(connection, embedder.name, results)
            vectors.drop_unwanted(connection, embedder.name, owners)
            backoffs.end_embedding(connection)
            _hurry_requests_to_forget(connection, results, owners)
    if failure:
        raise failure
    return len(jobs) == size or bool(unfinished)


def _hurry_requests_to_forget(
    connection: Connection, results: _Results, owners: dict[PassageKey, EmbedJob]
) -> None:
    """Makes extraction due at once for a turn that asks to have something forgotten."""
    jobs = [
        owners[key]
        for key, (_, reading) in results.items()
        if reading and asks_to_forget(Reading.from_bytes(reading))
    ]
    extract_queue.hurry_facts(
        connection, [(job.space, Queued(Position(job.position), job.id)) for job in jobs]
    )


def _choose_passages(jobs: list[EmbedJob], size: int) -> tuple[dict[PassageKey, EmbedJob], list[EmbedJob]]:
    """Picks a batch of passages, each with its job, and returns the jobs that have more to embed.

    A long document thus takes several batches, and no transaction lasts long. Each job's first passage comes
    before any job's second, so a long document delays no short text.
    """
    owners: dict[PassageKey, EmbedJob] = {}
    passages = [(number, job, text_hash) for job in jobs for number, text_hash in enumerate(job.missing)]
    for _, job, text_hash in sorted(passages, key=itemgetter(0)):
        if len(owners) < size:
            owners[job.tenant, text_hash] = job
    return owners, [job for job in jobs if _is_unfinished(job, owners, size)]


def _is_unfinished(job: EmbedJob, done: Container[PassageKey], size: int) -> bool:
    """Returns whether a job has passages to embed besides those that are `done`."""
    is_cut_short = len(job.missing) > size
    return is_cut_short or any((job.tenant, text_hash) not in done for text_hash in job.missing)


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
    embedder: "Embedder",
    guard: CrashGuard,
    texts: dict[PassageKey, str],
    owners: dict[PassageKey, EmbedJob],
    results: _Results,
) -> None:
    """Embeds the texts into `results`, which keeps what was done even if this raises.

    A text that the model cannot read, or whose node keeps killing it, gets no vector.
    """

    def identify(key: PassageKey) -> Item:
        return Item(owners[key].space, owners[key].position, owners[key].id)

    def process(keys: Sequence[PassageKey]) -> None:
        _embed_texts(embedder, texts, keys, results)

    def give_up(key: PassageKey, _cause: str) -> None:
        metrics.EMBED_FAILURES.inc()
        results[key] = StoredEmbedding()

    results.update({key: StoredEmbedding() for key, text in texts.items() if not embedder.supports(text)})
    if supported := [key for key in texts if key not in results]:
        guard.run([min(owners[key].serial for key in supported)], supported, identify, process, give_up)


def _embed_texts(
    embedder: "Embedder",
    texts: dict[PassageKey, str],
    keys: Sequence[PassageKey],
    results: _Results,
    retry: bool = True,
) -> None:
    """Embeds a batch. If the model raises, halves it until the text at fault stands alone."""
    try:
        embeddings = embedder.embed_passages([texts[key] for key in keys])
        for key, (vector, reading) in zip(keys, embeddings, strict=True):
            results[key] = StoredEmbedding(vector, reading.to_bytes() if reading else None)
    except PartlyEmbedded as partly:
        results.update(zip(keys, map(StoredEmbedding, partly.unit_vectors), strict=False))
        if isinstance(partly.error, Unavailable):
            raise partly.error from None
        _embed_texts(embedder, texts, keys[len(partly.unit_vectors) :], results)
    except Unavailable:
        raise
    except Exception:
        if half := len(keys) // 2:
            _embed_texts(embedder, texts, keys[:half], results)
            _embed_texts(embedder, texts, keys[half:], results)
            return
        embedder.embed(["."])  # if this raises too, the model is at fault, and the job stays queued
        if retry:
            _embed_texts(embedder, texts, keys, results, retry=False)
            return
        metrics.EMBED_FAILURES.inc()
        log.exception("the model failed on a text, which is found by its words alone")
        results[keys[0]] = StoredEmbedding()
