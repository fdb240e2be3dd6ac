"""The jobs by name, and how one is run."""

import logging
from collections.abc import Callable

from treemem_core import logs, metrics
from treemem_core.runtime import Runtime
from treemem_schemas.errors import TreememError
from treemem_workers.jobs.embed import embed
from treemem_workers.jobs.extract import extract
from treemem_workers.jobs.fold import fold
from treemem_workers.jobs.upkeep import run_if_due

JOBS: dict[str, Callable[..., None]] = {
    "fold": fold,
    "embed": embed,
    "extract": extract,
    "upkeep": run_if_due,
}
log = logging.getLogger(__name__)


def perform(runtime: Runtime, name: str, arguments: tuple[int, ...]) -> None:
    with metrics.JOB_SECONDS.labels(name).time():
        try:
            JOBS[name](runtime, *arguments)
        except Exception as error:
            # The work is still due, so the dispatcher nudges it again. Celery would log the error's text.
            metrics.JOB_FAILURES.labels(name).inc()
            details = {"job": name, "arguments": arguments, "error": logs.describe(error)}
            log.error("job failed", extra=details, exc_info=not isinstance(error, TreememError))


def show_in_metrics(name: str) -> None:
    metrics.JOB_FAILURES.labels(name)
    metrics.JOB_SECONDS.labels(name)
