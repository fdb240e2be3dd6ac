"""Runs a Celery worker for some of the queues."""

import logging
import os
import socket
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from celery import signals

from treemem_core import logs, metrics
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_workers import probes
from treemem_workers.embed import embed
from treemem_workers.extract import extract
from treemem_workers.fold import fold
from treemem_workers.upkeep import run_if_due

JOBS: dict[str, Callable[..., None]] = {
    "fold": fold,
    "embed": embed,
    "extract": extract,
    "upkeep": run_if_due,
}
log = logging.getLogger(__name__)


@cache
def _runtime_of(pid: int) -> Runtime:
    """Each of Celery's forked processes opens connections of its own."""
    return Runtime()


def _task(name: str) -> Callable[..., None]:
    def run(*arguments: int) -> None:
        runtime = _runtime_of(os.getpid())
        with metrics.JOB_SECONDS.labels(name).time():
            try:
                runtime.nudges.received(name, *arguments)
                JOBS[name](runtime, *arguments)
            except Exception as error:
                # The work is still due, so the dispatcher nudges it again. Celery would log the error's text.
                metrics.JOB_FAILURES.labels(name).inc()
                details = {"job": name, "arguments": arguments, "error": logs.describe(error)}
                log.error("job failed", extra=details, exc_info=not isinstance(error, TreememError))

    return run


def run(queues: Sequence[str], concurrency: int, host: str, port: int) -> int:
    if unknown := set(queues) - JOBS.keys():
        raise InvalidInput(f"there is no queue {min(unknown)!r}; the queues are {', '.join(JOBS)}")
    runtime = Runtime()
    runtime.settings.require("kafka", "database_url", "valkey_url")
    celery = runtime.nudges.celery
    for name in JOBS:
        celery.task(name=f"treemem.{name}", shared=False)(_task(name))
    for name in queues:
        metrics.JOB_FAILURES.labels(name)
        metrics.JOB_SECONDS.labels(name)
    server = probes.Probes(host, port)

    def keep_our_logging(**_: Any) -> None:
        """With a receiver for this signal, Celery leaves logging alone."""

    def started(**_: Any) -> None:
        # Only now, after the pool has forked, may this process have threads.
        server.start(runtime)
        log.info("worker ready", extra={"queues": list(queues), "metrics": server.url})

    signals.setup_logging.connect(keep_our_logging)
    signals.worker_ready.connect(started)
    signals.worker_process_init.connect(server.close_copy)
    worker = celery.Worker(
        hostname=f"treemem-{os.getpid()}@{socket.gethostname()}",
        queues=[runtime.nudges.queue(name) for name in queues],
        concurrency=concurrency,
        pool_cls="prefork",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
