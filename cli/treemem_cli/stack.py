"""`up`, `down` and `env`."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from argparse import Namespace
from functools import partial

import httpx

from treemem_cli.signals import stop_event
from treemem_core import logs
from treemem_core.settings import ENDPOINT_PREFIX, TORCH_PREFIX, Settings
from treemem_infra import servers
from treemem_infra.processes import Running
from treemem_infra.programs import Programs, find_programs
from treemem_infra.stack import Stack, default_folder, stack_folder
from treemem_infra.supervisor import START_SECONDS, Service, stop_stack, supervising
from treemem_schemas.errors import Conflict, Halted, Unavailable
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_services.tokens import Tokens

# -P keeps the working folder off the import path, where a user's files could shadow a library.
_SELF = [sys.executable, "-P", "-m", "treemem_cli"]
_say = partial(print, file=sys.stderr, flush=True)


def up(arguments: Namespace) -> int:
    stack = Stack.load_or_create(stack_folder(arguments.dir))
    if Running.load(stack.folder).supervised:
        if not arguments.detach:
            raise Conflict(f"the stack in {stack.folder} is already running")
        return _await_ready(stack, None)
    _forget_other_servers()
    embedder = Settings.from_env().embedder
    programs = find_programs()
    if embedder:
        _fetch_model(embedder)
    if not arguments.detach:
        _supervise(stack, programs, arguments.workers)
        return 0
    command = [*_SELF, "up", "--dir", str(stack.folder), "--workers", str(arguments.workers)]
    with stack.log("supervisor").open("wb") as log:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    try:
        return _await_ready(stack, child)
    except KeyboardInterrupt:
        child.terminate()
        raise


def down(arguments: Namespace) -> None:
    stack = Stack.load(stack_folder(arguments.dir))
    _say("Stopped." if stop_stack(stack) else "The stack was not running.")
    if arguments.wipe:
        stack.wipe()
        _say(f"Deleted {stack.folder}.")


def env(arguments: Namespace) -> None:
    stack = Stack.load(stack_folder(arguments.dir))
    running = Running.load(stack.folder)
    if not (running.supervised and running.ready):
        state = "is still starting" if running.supervised else "is not running; start it with `treemem up`"
        raise Unavailable(f"the stack in {stack.folder} {state}")
    token = Tokens(Settings(secret=stack.kept.secret)).issue(
        DEFAULT_TENANT, {"*": ["read", "write", "erase"]}
    )
    for name, value in (stack.environment() | {"TREEMEM_TOKEN": token}).items():
        print(f"export {name}={shlex.quote(value)}")


def _forget_other_servers() -> None:
    """The shell may be set up for another deployment, whose settings must not leak into this one."""
    for name in [name for name in os.environ if name.startswith(("TREEMEM_KAFKA", "TREEMEM_SCHEMA"))]:
        del os.environ[name]


def _fetch_model(name: str) -> None:
    from treemem_core.text.models.onnx import fetch_model

    if name.startswith((TORCH_PREFIX, ENDPOINT_PREFIX)):
        return
    try:
        fetch_model(name)
    except Unavailable as error:
        _say(f"Warning: {error}. Recall goes by words alone until the workers can fetch it.")


def _supervise(stack: Stack, programs: Programs, workers: int) -> None:
    stop = stop_event()
    roles = {
        "api": ["api"],
        "embed": ["worker", "--queues", "embed"],
        "upkeep": ["worker", "--queues", "upkeep"],
    }
    # An LLM keeps a process waiting, not busy.
    waiting = 4 if Settings.from_env().extraction.by_llm else 1
    roles["extract"] = ["worker", "--queues", "extract", "--concurrency", str(waiting)]
    roles |= {f"fold-{number}": ["worker", "--queues", "fold"] for number in range(1, workers + 1)}
    with supervising(stack, stop, _say) as supervisor, httpx.Client(trust_env=False) as client:
        stack.choose_ports([*servers.PORTS, *roles])
        os.environ.update(stack.environment())
        _say("Starting Kafka, Postgres and Valkey")
        supervisor.start(
            [make(stack, programs) for make in (servers.kafka, servers.postgres, servers.valkey)]
        )
        _migrate(stop)
        if stop.is_set():
            return
        # All roles count in one folder, so the API's /metrics has the workers' figures too.
        shutil.rmtree(stack.private("metrics"))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(stack.private("metrics"))
        services = [
            Service(
                name,
                [*_SELF, *role, "--port", str(stack.kept.ports[name])],
                partial(_healthy, client, stack, name),
            )
            for name, role in roles.items()
        ]
        supervisor.start([*services, Service("dispatcher", [*_SELF, "dispatcher"])])
        if not stop.is_set():
            _say(_ready_message(stack))
            supervisor.watch()
        _say("Stopping")


def _migrate(stop: threading.Event) -> None:
    from treemem_core.projection.rebuild import migrate
    from treemem_core.runtime import Runtime

    logs.configure("supervisor")
    deadline = time.monotonic() + START_SECONDS
    with Runtime() as runtime:
        while not stop.is_set():
            try:
                migrate(runtime)
                return
            except Halted as error:  # the servers have to run for an operator to mend this
                _say(f"Warning: {error}")
                return
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                stop.wait(0.5)


def _healthy(client: httpx.Client, stack: Stack, name: str) -> bool:
    try:
        return client.get(f"http://{stack.address(name)}/healthz").is_success
    except httpx.TransportError:
        return False


def _await_ready(stack: Stack, child: subprocess.Popen[bytes] | None) -> int:
    """Relays what a detached supervisor says, until it is ready or gone."""
    if child is None:
        while (running := Running.load(stack.folder)).supervised and not running.ready:
            time.sleep(0.1)
        _say(f"The stack in {stack.folder} {'is already running' if running.supervised else 'has stopped'}.")
        return int(not running.supervised)
    with stack.log("supervisor").open(errors="replace") as log:
        while True:
            running, ended = Running.load(stack.folder), child.poll() is not None
            _say(log.read(), end="")
            if ended or (running.ready and running.supervised):
                return int(ended)
            time.sleep(0.1)


def _ready_message(stack: Stack) -> str:
    where = "" if stack.folder == default_folder() else f" --dir {shlex.quote(str(stack.folder))}"
    return (
        f"treemem is up at http://{stack.address('api')}, with its data and logs in {stack.folder}\n"
        f'  to use it:  eval "$(treemem env{where})"\n'
        f"  to stop it: treemem down{where}"
    )
