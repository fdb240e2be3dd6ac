"""Runs one role in this process, against the servers that the `TREEMEM_*` variables name."""

from argparse import Namespace

from treemem_cli.signals import stop_event
from treemem_core import logs, trace_export
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput


def api(arguments: Namespace) -> None:
    """Serves the HTTP API."""
    from treemem_services.api.app import serve

    logs.configure("api")
    trace_export.configure("api")
    with Runtime() as runtime:
        runtime.check_master_key()
        serve(runtime, arguments.host, arguments.port, arguments.tls_cert, arguments.tls_key)


def serve(arguments: Namespace) -> None:
    """Serves the HTTP API and runs every job, on an embedded log."""
    from treemem_services.api import app
    from treemem_workers.threads import running_jobs

    logs.configure("serve")
    trace_export.configure("serve")
    with Runtime() as runtime:
        runtime.settings.require("database_url")
        runtime.check_master_key()
        with running_jobs(runtime):
            app.serve(runtime, arguments.host, arguments.port, arguments.tls_cert, arguments.tls_key)


def dispatcher(arguments: Namespace) -> None:
    """Runs the dispatcher until it is asked to stop."""
    from treemem_workers.dispatcher import run_with_probes

    logs.configure("dispatcher")
    with Runtime() as runtime:
        if runtime.settings.embedded_log:
            raise InvalidInput("an embedded log needs no dispatcher: `treemem serve` runs its jobs")
        run_with_probes(runtime, stop_event(), arguments.host, arguments.port)


def migrate(_: Namespace) -> None:
    """Creates the topics, and creates or upgrades the tables."""
    from treemem_core.projections import rebuild

    logs.configure("migrate")
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        applied = rebuild.migrate(runtime)
    print(f"Applied migration {', '.join(map(str, applied))}." if applied else "Already up to date.")
