"""Lists the jobs by name, and runs one with its metrics and logging."""

import logging
from collections.abc import Callable
from functools import partial

from treemem_core import logs, metrics
from treemem_core.projections.registry import PROJECTIONS
from treemem_core.runtime import Runtime
from treemem_events.placement import MAIN_DATABASE
from treemem_schemas.errors import TreememError
from treemem_workers.jobs.embed import embed
from treemem_workers.jobs.extract import extract
from treemem_workers.jobs.fold import fold
from treemem_workers.jobs.ocr import read_images
from treemem_workers.jobs.pack import pack
from treemem_workers.jobs.project import project
from treemem_workers.jobs.upkeep import run_if_due

JOBS: dict[str, Callable[..., None]] = {
    "fold": fold,
    **{projection.name: partial(project, name=projection.name) for projection in PROJECTIONS},
    "pack": pack,
    "embed": embed,
    "extract": extract,
    "upkeep": run_if_due,
    "ocr": read_images,
}

log = logging.getLogger(__name__)


def run_job(runtime: Runtime, name: str, arguments: tuple[int | str, ...]) -> None:
    """Runs a job. If it raises, the work is still due, so the dispatcher queues it again."""
    with metrics.JOB_SECONDS.labels(name).time():
        try:
            database = next((one for one in arguments if isinstance(one, str)), MAIN_DATABASE)
            JOBS[name](runtime.on(database), *(one for one in arguments if isinstance(one, int)))
        except Exception as error:
            # The error stops here because Celery would log its text, which may quote a memory.
            metrics.JOB_FAILURES.labels(name).inc()
            details = {"job": name, "arguments": arguments, "error": logs.describe(error)}
            log.error("job failed", extra=details, exc_info=not isinstance(error, TreememError))


def expect_end(runtime: Runtime, name: str, seconds_run: float = 0) -> None:
    """Sets the time after which a running job counts as stalled. Upkeep has no such limit."""
    if name != "upkeep":
        runtime.liveness.expect(name, runtime.settings.job_stall_seconds - seconds_run)


def register_metrics(name: str) -> None:
    """Makes a job's metrics appear, at zero, before it has first run."""
    metrics.JOB_FAILURES.labels(name)
    metrics.JOB_SECONDS.labels(name)
