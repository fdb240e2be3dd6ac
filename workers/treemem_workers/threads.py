"""Runs the dispatcher and every job on threads of this process, for an embedded log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from treemem_core.queues.threads import ThreadJobQueue
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput
from treemem_workers import dispatcher
from treemem_workers.registry import JOBS, perform, show_in_metrics

_LAST_TURN_SECONDS = 3
log = logging.getLogger(__name__)


@contextmanager
def working(runtime: Runtime) -> Iterator[None]:
    """On the way out, each job gets a moment to finish its turn. One that is cut short is done again."""
    if not isinstance(inboxes := runtime.settings.embedded_log and runtime.job_queue, ThreadJobQueue):
        raise InvalidInput(
            "TREEMEM_EMBEDDED_LOG is not set; with Kafka, run `api`, `dispatcher` and `worker`"
        )
    stop = threading.Event()

    def work(name: str) -> None:
        show_in_metrics(name)
        while (arguments := inboxes.take(name)) is not None:
            perform(runtime, name, arguments)

    def dispatch() -> None:
        """No supervisor would notice this thread's end."""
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
        inboxes.close()
        for thread in threads:
            thread.join(_LAST_TURN_SECONDS)
