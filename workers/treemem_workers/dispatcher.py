"""Works out which jobs are due, from Kafka's end offsets and from Postgres, and queues them."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from treemem_core.projections.follow import IDLE_SECONDS
from treemem_core.projections.repartition import continue_repartition
from treemem_core.runtime import Runtime
from treemem_core.store import (
    backoffs,
    checkpoints,
    extract_queue,
    ocr_queue,
    projections,
    search_blocks,
    upkeep,
    vectors,
)
from treemem_core.store.checkpoints import Checkpoint
from treemem_events.placement import MAIN_DATABASE
from treemem_schemas.errors import Halted, TreememError
from treemem_workers.jobs.fold import lock_name
from treemem_workers.probes import ProbeServer

ROUND_SECONDS = 1.0
# A worker that has been woken follows the log for longer than this, so no write waits for the pause.
_PAUSE_SECONDS = IDLE_SECONDS / 2

log = logging.getLogger(__name__)


class _Round(NamedTuple):
    """What a round found: every partition's end offset, and the partitions that the database holds."""

    ends: list[int]
    held: set[int]


def run_with_probes(runtime: Runtime, stop: threading.Event, host: str, port: int) -> None:
    """Runs the dispatcher as a role of its own, which serves its probes on a port."""
    runtime.settings.require("kafka", "database_url", "valkey_url")
    probes = ProbeServer(host, port)
    probes.start(runtime)
    log.info("dispatcher ready", extra={"metrics": probes.url})
    run(runtime, stop)


def run(runtime: Runtime, stop: threading.Event) -> None:
    """Dispatches until `stop` is set. It holds no state, so any number may run."""
    main, *others = runtime.on_each_database()
    for other in others:  # Each database has a thread, so that one's outage delays no other.
        threading.Thread(target=_run_on_database, args=(other, stop), name="dispatcher", daemon=True).start()
    _run_on_database(main, stop)


def _run_on_database(runtime: Runtime, stop: threading.Event) -> None:
    # Changing the embedding model scans all nodes, so it runs on a background thread.
    choosing = (lambda: _start_embedding(runtime), "cannot choose the embedding model", stop)
    threading.Thread(target=_retry, args=choosing, name="embedder", daemon=True).start()
    _retry(lambda: _dispatch(runtime, stop), "cannot dispatch", stop)


def _start_embedding(runtime: Runtime) -> None:
    """Chooses the model, and ends any back-off, because a restart may have mended the model's settings."""
    with runtime.database.write() as connection:
        backoffs.end_embedding(connection)
    choose_embedder(runtime)


def choose_embedder(runtime: Runtime) -> None:
    """Makes the configured model the current one, and queues every passage that lacks its vector."""
    if model := runtime.settings.embedder:
        with runtime.database.write() as connection:
            if not vectors.is_only_model(connection, model):
                vectors.choose(connection, model)
                vectors.queue_missing(connection, model)


def retire_embedders(runtime: Runtime) -> None:
    """Deletes the vectors of earlier models, once the current one lacks none."""
    model = runtime.settings.embedder
    with runtime.database.write() as connection:
        if not model or vectors.embedders(connection)[:1] != [model]:
            return
        # A worker that still had the old model may have taken some of the new one's jobs.
        if not vectors.queue_missing(connection, model) and not vectors.any_job(connection):
            vectors.retire_others(connection, model)
            search_blocks.pack_again(connection, model)
            log.info("the change of embedding model is complete", extra={"model": model})


def _retry(action: Callable[[], None], message: str, stop: threading.Event) -> None:
    """Runs an action until it returns or `stop` is set. An outage is logged once, however long it lasts."""
    last_error = None
    while not stop.is_set():
        try:
            action()
            return
        except TreememError as error:
            if str(error) != last_error:
                last_error = str(error)
                log.error(message, extra={"error": last_error})
        stop.wait(ROUND_SECONDS)


def _dispatch(runtime: Runtime, stop: threading.Event) -> None:
    """Queues a fold as soon as a partition grows, and checks everything else once a round.

    Watching the log makes the fold prompt, and the round makes up for any message that was lost.
    """
    while not stop.is_set():
        _watch(runtime, stop, _enqueue_what_is_due(runtime))


def _watch(runtime: Runtime, stop: threading.Event, first: _Round) -> None:
    """Runs rounds, and watches the log between them, until the database's partitions change."""
    ends, held = first
    with closing(runtime.reader.watch(ends)) as watcher:
        while not stop.is_set():
            next_round = time.monotonic() + ROUND_SECONDS
            while (seconds_left := next_round - time.monotonic()) > 0:
                if grown := sorted(held.intersection(watcher.wait_for_appends(seconds_left))):
                    locked = runtime.database.locked([lock_name(partition) for partition in grown])
                    for partition in grown:
                        if lock_name(partition) not in locked:  # its holder looks again when it lets go
                            _enqueue(runtime, "fold", len(ends), partition)
                    stop.wait(_PAUSE_SECONDS)
            latest = _enqueue_what_is_due(runtime)
            if len(latest.ends) != len(ends) or latest.held != held:
                return


def _enqueue_what_is_due(runtime: Runtime) -> _Round:
    """Runs one round on the runtime's database."""
    loop_name = (
        "dispatcher" if runtime.database_name == MAIN_DATABASE else f"dispatcher-{runtime.database_name}"
    )
    runtime.liveness.expect(loop_name, runtime.settings.stall_seconds)
    if sessions := runtime.database.terminate_stale_sessions():
        log.warning("a silent worker was cut off from Postgres", extra={"sessions": sessions})
    with runtime.database.read() as connection:
        all_checkpoints = checkpoints.every(connection)
        with_work = projections.names_with_work(connection)
        must_embed, embedders = vectors.any_job(connection), vectors.embedders(connection)
        must_extract = extract_queue.any_due(connection, runtime.settings.extraction)
        must_read_images = ocr_queue.any_due(connection)
        must_pack = bool(search_blocks.due(connection, 1))
        archives = upkeep.archives(connection, runtime.settings.upkeep_seconds)
    for name in with_work:
        _enqueue(runtime, name, len(all_checkpoints))
    placement = runtime.placement()
    for state in archives:
        # Upkeep also deletes the copy of a partition that an interrupted move has left behind.
        if state.due or placement.home_of(state.partition) != runtime.database_name:
            _enqueue(runtime, "upkeep", len(all_checkpoints), state.partition)
    if must_extract:
        _enqueue(runtime, "extract", len(all_checkpoints))
    if must_pack:
        _enqueue(runtime, search_blocks.PACK, len(all_checkpoints))
    if must_read_images:
        _enqueue(runtime, ocr_queue.OCR, len(all_checkpoints))
    if must_embed and runtime.settings.embedder:
        _enqueue(runtime, "embed", len(all_checkpoints))
    elif not embedders:  # the tables are new
        choose_embedder(runtime)
    elif len(embedders) > 1:
        runtime.liveness.expect(loop_name, runtime.settings.job_stall_seconds)  # it scans every passage
        retire_embedders(runtime)
    return _enqueue_folds(runtime, all_checkpoints)


def _enqueue_folds(runtime: Runtime, all_checkpoints: list[Checkpoint]) -> _Round:
    """Queues a fold for each partition that needs one, or stops them all if the topic has been replaced."""
    try:
        all_checkpoints = continue_repartition(runtime, all_checkpoints)
        runtime.topics.check(all_checkpoints[0].epoch)
    except Halted as error:
        for checkpoint in all_checkpoints:
            if checkpoint.is_held and checkpoint.stopped != str(error):
                runtime.tree_projection.mark_stopped(checkpoint.partition, str(error))
        raise
    ends = runtime.reader.epoch_ends(all_checkpoints[0].epoch)
    held = [checkpoint for checkpoint in all_checkpoints if checkpoint.is_held]
    for checkpoint in held:
        end = ends[checkpoint.partition]
        if checkpoint.next_offset != end or checkpoint.stopped or checkpoint.ready_at > end:
            _enqueue(runtime, "fold", len(all_checkpoints), checkpoint.partition)
    return _Round(ends, {checkpoint.partition for checkpoint in held})


def _enqueue(runtime: Runtime, job: str, partitions: int, *arguments: int) -> None:
    """Queues a job, unless its queue is already long: while no worker runs, messages would only pile up."""
    if runtime.job_queue.length(job) < 2 * partitions:
        runtime.enqueue(job, *arguments)
