"""One role each, against the servers that `TREEMEM_*` names."""

import os
from argparse import Namespace
from tempfile import TemporaryDirectory

from treemem_cli.signals import stop_event
from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput


def api(arguments: Namespace) -> None:
    from treemem_services.api.app import serve

    logs.configure("api")
    with Runtime() as runtime:
        serve(runtime, arguments.host, arguments.port)


def serve(arguments: Namespace) -> None:
    from treemem_services.api import app
    from treemem_workers.threads import running_jobs

    logs.configure("serve")
    with Runtime() as runtime:
        runtime.settings.require("database_url")
        with running_jobs(runtime):
            app.serve(runtime, arguments.host, arguments.port)


def worker(arguments: Namespace) -> int:
    logs.configure("worker")
    with TemporaryDirectory(prefix="treemem-metrics-") as shared:
        # Jobs run in forked processes, which count in files. prometheus-client looks for this at import.
        os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", shared)
        from treemem_workers.registry import JOBS
        from treemem_workers.worker import run

        queues = [name for given in arguments.queues or JOBS for name in given.split(",")]
        return run(
            queues, arguments.concurrency, arguments.host, arguments.port, not arguments.no_projections
        )


def dispatcher(_: Namespace) -> None:
    from treemem_workers.dispatcher import run

    logs.configure("dispatcher")
    with Runtime() as runtime:
        if runtime.settings.embedded_log:
            raise InvalidInput("an embedded log needs no dispatcher: `treemem serve` runs its jobs")
        run(runtime, stop_event())


def migrate(_: Namespace) -> None:
    from treemem_core.projections import rebuild

    logs.configure("migrate")
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        applied = rebuild.migrate(runtime)
    print(f"Applied migration {', '.join(map(str, applied))}." if applied else "Already up to date.")
