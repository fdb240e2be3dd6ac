"""Runs a worker in this process. Nothing that declares a metric may be imported at the top of this file."""

import os
from argparse import Namespace
from tempfile import TemporaryDirectory

from treemem_core import logs, trace_export


def worker(arguments: Namespace) -> int:
    """Runs a Celery worker, and returns its exit code."""
    logs.configure("worker")
    trace_export.configure("worker")
    with TemporaryDirectory(prefix="treemem-metrics-") as metrics_folder:
        # Jobs run in forked processes, which count in files. prometheus-client looks for this at import.
        os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", metrics_folder)
        from treemem_workers.registry import JOBS
        from treemem_workers.worker import run

        queues = [name for names in arguments.queues or JOBS for name in names.split(",")]
        return run(
            queues, arguments.concurrency, arguments.host, arguments.port, not arguments.no_projections
        )
