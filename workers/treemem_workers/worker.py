"""Runs a Celery worker for some of the job queues."""

import logging
import multiprocessing
import os
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

from celery import signals
from celery.worker import state

from treemem_core.projections.registry import PROJECTIONS
from treemem_core.queues.celery import CeleryJobQueue
from treemem_core.runtime import Runtime
from treemem_core.store.graph import GRAPH
from treemem_core.store.ocr_queue import OCR
from treemem_core.store.search import SEARCH
from treemem_core.store.search_blocks import PACK
from treemem_schemas.errors import InvalidInput, Unavailable
from treemem_workers.probes import ProbeServer
from treemem_workers.registry import JOBS, expect_end, register_metrics, run_job

log = logging.getLogger(__name__)


def run(queues: Sequence[str], concurrency: int, host: str, port: int, with_projections: bool = True) -> int:
    """Serves the queues until the process is told to stop, and returns its exit code.

    With `with_projections`, a worker that folds also runs the projections. It then has at least two
    processes, since a fold that follows the log would keep a single one to itself. A worker that
    serves search always serves the graph and packing too, and one that serves upkeep serves OCR.
    """
    if unknown := set(queues) - JOBS.keys():
        raise InvalidInput(f"there is no queue {min(unknown)!r}; the queues are {', '.join(JOBS)}")
    if "fold" in queues and with_projections:
        queues = list(dict.fromkeys([*queues, *(projection.name for projection in PROJECTIONS)]))
        concurrency = max(concurrency, 2)
    if SEARCH in queues:
        queues = list(dict.fromkeys([*queues, GRAPH, PACK]))
    if "upkeep" in queues and OCR not in queues:
        queues = [*queues, OCR]
    runtime = Runtime()
    runtime.settings.require("kafka", "database_url", "valkey_url")
    if runtime.settings.keys:
        # In a process of its own, because the client of S3 starts threads, which a fork would not keep.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_check_master_key).result()
    job_queue = _celery_queue(runtime)
    for name in JOBS:
        job_queue.celery.task(name=f"treemem.{name}", shared=False)(_task(name))
    for name in queues:
        register_metrics(name)
    probes = ProbeServer(host, port)

    def keep_our_logging(**_: Any) -> None:
        """Does nothing. Celery leaves logging alone if this signal has a receiver."""

    def start_probes(sender: Any, **_: Any) -> None:
        """Starts the probes' thread, which this process may have only once its pool has forked."""
        sender.timer.call_repeatedly(1, _note_progress, (runtime,))
        probes.start(runtime)
        log.info("worker ready", extra={"queues": list(queues), "metrics": probes.url})

    signals.setup_logging.connect(keep_our_logging)
    signals.worker_ready.connect(start_probes)
    signals.worker_process_init.connect(probes.close_in_child)
    worker = job_queue.celery.Worker(
        hostname=f"treemem-{os.getpid()}@{socket.gethostname()}",
        queues=[job_queue.queue_name(name) for name in queues],
        concurrency=concurrency,
        pool_cls="prefork",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _check_master_key() -> None:
    """Raises `Halted` if the master key is wrong, since this worker would then keep stopping the fold."""
    Runtime().check_master_key()


def _note_progress(runtime: Runtime) -> None:
    """Renews the deadlines of Celery's loop, which calls this each second, and of the running jobs."""
    runtime.liveness.expect("worker", runtime.settings.stall_seconds)
    for name in JOBS:
        starts = [job.time_start for job in state.active_requests if job.name == f"treemem.{name}"]
        if starts:
            expect_end(runtime, name, time.time() - min(starts))
        else:
            runtime.liveness.release(name)


@cache
def _runtime_of_process(pid: int) -> Runtime:
    """Returns the runtime of one of Celery's forked processes, each of which needs its own connections."""
    return Runtime()


def _celery_queue(runtime: Runtime) -> CeleryJobQueue:
    if not isinstance(job_queue := runtime.job_queue, CeleryJobQueue):
        raise InvalidInput("an embedded log needs no workers: `treemem serve` runs its jobs")
    return job_queue


def _task(name: str) -> Callable[..., None]:
    """Returns the function that Celery calls for a job."""

    def task(*arguments: int | str) -> None:
        runtime = _runtime_of_process(os.getpid())
        with suppress(Unavailable):  # the mark of a pending request expires by itself
            _celery_queue(runtime).mark_started(name, *arguments)
        run_job(runtime, name, arguments)

    return task
