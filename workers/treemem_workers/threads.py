"""Runs the dispatcher and every job on threads of this process, for an embedded log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from treemem_core.queues.threads import ThreadJobQueue
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput
from treemem_workers import dispatcher
from treemem_workers.registry import JOBS, expect_end, register_metrics, run_job

_SHUTDOWN_SECONDS = 3

log = logging.getLogger(__name__)


@contextmanager
def running_jobs(runtime: Runtime) -> Iterator[None]:
    """Runs the threads while the block lasts.

    At its end, each job gets a moment to finish its time slice. One that is cut short is done again at the
    next start.
    """
    job_queue = runtime.job_queue if runtime.settings.embedded_log else None
    if not isinstance(job_queue, ThreadJobQueue):
        raise InvalidInput(
            "TREEMEM_EMBEDDED_LOG is not set; with Kafka, run `api`, `dispatcher` and `worker`"
        )
    stop = threading.Event()

    def work(name: str) -> None:
        register_metrics(name)
        while (arguments := job_queue.take(name)) is not None:
            expect_end(runtime, name)
            run_job(runtime, name, arguments)
            runtime.liveness.release(name)

    def dispatch() -> None:
        """Restarts the dispatcher if it fails, since no supervisor would notice this thread's end."""
        while not stop.is_set():
            try:
                dispatcher.run(runtime, stop)
            except Exception:
                log.exception("the dispatcher failed")
                stop.wait(dispatcher.ROUND_SECONDS)

    threads = [threading.Thread(target=work, args=[name], name=name, daemon=True) for name in JOBS]
    threads.append(threading.Thread(target=dispatch, name="dispatcher", daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        job_queue.close()
        for thread in threads:
            thread.join(_SHUTDOWN_SECONDS)
