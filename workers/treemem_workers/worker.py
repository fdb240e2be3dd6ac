"""Runs a Celery worker for some of the queues."""

import logging
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from celery import signals

from treemem_core.queues.celery import CeleryJobQueue
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput, Unavailable
from treemem_workers import probes
from treemem_workers.registry import JOBS, perform, show_in_metrics

log = logging.getLogger(__name__)


@cache
def _runtime_of(pid: int) -> Runtime:
    """Each of Celery's forked processes opens connections of its own."""
    return Runtime()


def _nudges(runtime: Runtime) -> CeleryJobQueue:
    if not isinstance(nudges := runtime.job_queue, CeleryJobQueue):
        raise InvalidInput("an embedded log needs no workers: `treemem serve` runs its jobs")
    return nudges


def _task(name: str) -> Callable[..., None]:
    def run(*arguments: int) -> None:
        runtime = _runtime_of(os.getpid())
        with suppress(Unavailable):  # the mark expires by itself
            _nudges(runtime).received(name, *arguments)
        perform(runtime, name, arguments)

    return run


def run(queues: Sequence[str], concurrency: int, host: str, port: int) -> int:
    if unknown := set(queues) - JOBS.keys():
        raise InvalidInput(f"there is no queue {min(unknown)!r}; the queues are {', '.join(JOBS)}")
    runtime = Runtime()
    runtime.settings.require("kafka", "database_url", "valkey_url")
    celery = _nudges(runtime).celery
    for name in JOBS:
        celery.task(name=f"treemem.{name}", shared=False)(_task(name))
    for name in queues:
        show_in_metrics(name)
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
        queues=[_nudges(runtime).queue(name) for name in queues],
        concurrency=concurrency,
        pool_cls="prefork",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
