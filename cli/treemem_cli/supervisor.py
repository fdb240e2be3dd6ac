"""Runs the local stack's servers and roles, until it is asked to stop."""

import os
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

import httpx

from treemem_cli.output import print_progress
from treemem_cli.signals import stop_event
from treemem_core import logs
from treemem_core.settings import Settings
from treemem_infra import servers
from treemem_infra.programs import Programs
from treemem_infra.stack import Stack, default_folder
from treemem_infra.supervisor import START_SECONDS, Service, open_supervisor
from treemem_schemas.errors import Halted, Unavailable

# -P keeps the working folder off the import path, where a user's files could shadow a library.
SELF = [sys.executable, "-P", "-m", "treemem_cli"]
# On one machine, the other workers give way to requests, and to the fold, on which they all depend.
NICENESS = 7
LOG_VARIABLES = ("TREEMEM_KAFKA", "TREEMEM_VALKEY_URL", "TREEMEM_EMBEDDED_LOG")


def forget_other_servers() -> None:
    """Unsets the variables of any other deployment that this shell is set up for, so that none leaks in."""
    prefixes = (*LOG_VARIABLES, "TREEMEM_SCHEMA", "TREEMEM_DATABASE_")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        del os.environ[name]


def once_kafka_answers(attempt: Callable[[], object], stop: threading.Event) -> None:
    """Retries an action until Kafka answers. A broker that has just started listens before it does."""
    deadline = time.monotonic() + START_SECONDS
    while not stop.is_set():
        try:
            attempt()
            return
        except Unavailable as error:
            if isinstance(error, Halted) or time.monotonic() > deadline:
                raise
            stop.wait(0.5)


def supervise(stack: Stack, programs: Programs, workers: int) -> None:
    """Starts the servers, migrates the tables, and keeps every role running until it is asked to stop."""
    stop, embedded = stop_event(), stack.config.mode == "embedded"
    roles = {"api": ["serve"]} if embedded else _fleet_roles(workers)
    with open_supervisor(stack, stop, print_progress) as supervisor, httpx.Client(trust_env=False) as client:
        stack.choose_ports([*stack.postgres_services, *([] if embedded else servers.PORT_NAMES), *roles])
        os.environ.update(stack.environment())
        print_progress("Starting Postgres" if embedded else "Starting Kafka, Postgres and Valkey")
        databases = servers.databases(stack, programs)
        if embedded:
            supervisor.start(databases)
        else:
            supervisor.start([servers.kafka(stack, programs), *databases, servers.valkey(stack, programs)])
        _migrate(stop)
        if stop.is_set():
            return
        # All roles count in one folder, so the API's /metrics has the workers' figures too.
        shutil.rmtree(stack.private_folder("metrics"))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(stack.private_folder("metrics"))
        services = [
            Service(
                name,
                [*SELF, *role, "--port", str(stack.config.ports[name])],
                partial(_is_healthy, client, stack, name),
                niceness=0 if name.startswith(("api", "fold")) else NICENESS,
            )
            for name, role in roles.items()
        ]
        if not embedded:
            services.append(Service("dispatcher", [*SELF, "dispatcher"], niceness=NICENESS))
        supervisor.start(services)
        if not stop.is_set():
            print_progress(_ready_message(stack))
            supervisor.watch()
        print_progress("Stopping")


def _fleet_roles(workers: int) -> dict[str, list[str]]:
    """Returns the command line of each role that has a port, by name, for a stack with Kafka."""
    roles = {
        "api": ["api"],
        "search": ["worker", "--queues", "search", "--concurrency", str(workers)],
        "embed": ["worker", "--queues", "embed"],
        "upkeep": ["worker", "--queues", "upkeep"],
    }
    # An LLM keeps a process waiting, not busy.
    extract_processes = 4 if Settings.from_env().extraction.by_llm else 1
    roles["extract"] = ["worker", "--queues", "extract", "--concurrency", str(extract_processes)]
    for number in range(1, workers + 1):
        roles[f"fold-{number}"] = ["worker", "--queues", "fold", "--no-projections"]
    return roles


def _migrate(stop: threading.Event) -> None:
    """Creates or upgrades the topics and the tables."""
    from treemem_core.projections.rebuild import migrate
    from treemem_core.runtime import Runtime

    logs.configure("supervisor")
    with Runtime() as runtime:
        try:
            once_kafka_answers(partial(migrate, runtime), stop)
        except Halted as error:  # the servers have to run for an operator to mend this
            print_progress(f"Warning: {error}")


def _is_healthy(client: httpx.Client, stack: Stack, name: str) -> bool:
    """Returns whether a role answers its health check."""
    try:
        return client.get(f"http://{stack.address(name)}/healthz").is_success
    except httpx.TransportError:
        return False


def _ready_message(stack: Stack) -> str:
    """Returns what `treemem up` prints once the stack is ready."""
    where = "" if stack.folder == default_folder() else f" --dir {shlex.quote(str(stack.folder))}"
    return (
        f"treemem is up at http://{stack.address('api')}, with its data and logs in {stack.folder}\n"
        f'  to use it:  eval "$(treemem env{where})"\n'
        f"  to look in: http://{stack.address('api')}/inspector\n"
        f"  to stop it: treemem down{where}"
    )
