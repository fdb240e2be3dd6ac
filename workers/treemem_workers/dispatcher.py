"""Works out what is due, from Kafka's end offsets and from Postgres, and nudges the workers."""

import logging
import threading
import time
from contextlib import closing

from treemem_core.projections.follow import IDLE_SECONDS
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, extract_queue, upkeep, vectors
from treemem_schemas.errors import Halted, TreememError
from treemem_workers.jobs.fold import lock_of

ROUND_SECONDS = 1.0
# A worker that has been nudged follows the log for longer than this, so no write waits for it.
_REST_SECONDS = IDLE_SECONDS / 2
log = logging.getLogger(__name__)


def run(runtime: Runtime, stop: threading.Event) -> None:
    """Holds no state, so any number may run. An outage is logged once and retried until it ends."""
    runtime.settings.require("kafka", "database_url", "valkey_url")
    log.info("dispatcher ready")
    threading.Thread(target=_choose_at_last, args=(runtime, stop), name="embedder", daemon=True).start()
    complaint = None
    while not stop.is_set():
        try:
            _dispatch(runtime, stop)
        except TreememError as error:
            if str(error) != complaint:
                log.error("cannot dispatch", extra={"error": (complaint := str(error))})
            stop.wait(ROUND_SECONDS)


def _choose_at_last(runtime: Runtime, stop: threading.Event) -> None:
    """A change looks at every node, which the fold must not wait for."""
    complaint = None
    while not stop.is_set():
        try:
            choose_embedder(runtime)
            return
        except TreememError as error:
            if str(error) != complaint:
                log.warning("cannot choose the embedding model", extra={"error": (complaint := str(error))})
        stop.wait(ROUND_SECONDS)


def choose_embedder(runtime: Runtime) -> None:
    """Makes the configured model the one that all passages are to have a vector of."""
    if model := runtime.settings.embedder:
        with runtime.database.write() as connection:
            if not vectors.is_the_only(connection, model):
                vectors.choose(connection, model)
                vectors.queue_missing(connection, model)


def retire_embedders(runtime: Runtime) -> None:
    """Drops the vectors of earlier models, once the chosen one lacks none."""
    model = runtime.settings.embedder
    with runtime.database.write() as connection:
        if not model or vectors.embedders(connection)[:1] != [model]:
            return
        # A worker that still had the old model may have taken some of the new one's jobs.
        if not vectors.queue_missing(connection, model) and not vectors.any_job(connection):
            vectors.retire_others(connection, model)
            log.info("the change of embedding model is complete", extra={"model": model})


def _dispatch(runtime: Runtime, stop: threading.Event) -> None:
    ends = _nudge_what_is_due(runtime)
    with closing(runtime.reader.watch(ends)) as watcher:
        while not stop.is_set():
            # The watcher makes the fold prompt; the round makes it certain.
            next_round = time.monotonic() + ROUND_SECONDS
            while (left := next_round - time.monotonic()) > 0:
                if grown := watcher.wait_for_appends(left):
                    taken = runtime.database.locked([*map(lock_of, grown)])
                    for partition in grown:
                        if lock_of(partition) not in taken:  # its holder looks again when it lets go
                            _nudge(runtime, "fold", len(ends), partition)
                    stop.wait(_REST_SECONDS)
            _nudge_what_is_due(runtime)


def _nudge_what_is_due(runtime: Runtime) -> list[int]:
    if sessions := runtime.database.terminate_stale_sessions():
        log.warning("a silent worker was cut off from Postgres", extra={"sessions": sessions})
    with runtime.database.read() as connection:
        folded = checkpoints.every(connection)
        to_embed, embedders = vectors.any_job(connection), vectors.embedders(connection)
        to_extract = extract_queue.any_due(connection, runtime.settings.extraction)
        archives = upkeep.archives(connection, runtime.settings.upkeep_seconds)
    for state in archives:
        if state.due:
            _nudge(runtime, "upkeep", len(folded), state.partition)
    if to_extract:
        _nudge(runtime, "extract", len(folded))
    if to_embed and runtime.settings.embedder:
        _nudge(runtime, "embed", len(folded))
    elif not embedders:  # the tables are new
        choose_embedder(runtime)
    elif len(embedders) > 1:
        retire_embedders(runtime)
    try:
        runtime.topics.check(folded[0].epoch)
    except Halted as error:
        for checkpoint in folded:
            if checkpoint.stopped != str(error):
                runtime.tree_projection.mark_stopped(checkpoint.partition, str(error))
        raise
    ends = runtime.reader.end_offsets(range(len(folded)))
    for checkpoint, end in zip(folded, ends, strict=True):
        if checkpoint.next_offset != end or checkpoint.stopped or checkpoint.ready_at > end:
            _nudge(runtime, "fold", len(folded), checkpoint.partition)
    return ends


def _nudge(runtime: Runtime, job: str, partitions: int, *arguments: int) -> None:
    """While no worker takes them, more messages would only pile up."""
    if runtime.job_queue.waiting(job) < 2 * partitions:
        runtime.job_queue.send(job, *arguments)
