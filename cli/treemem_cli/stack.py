"""`up`, `down` and `env`."""

import os
import shlex
import subprocess
import time
from argparse import Namespace

from treemem_cli.output import print_json, print_progress
from treemem_cli.supervisor import OF_A_LOG, SELF, forget_other_servers, supervise
from treemem_core.settings import ENDPOINT_PREFIX, TORCH_PREFIX, Settings
from treemem_infra.processes import RunState
from treemem_infra.programs import Programs, fetch_programs, kafka_download_error
from treemem_infra.stack import Stack, stack_folder, start_lock
from treemem_infra.supervisor import stop_stack
from treemem_schemas.errors import Conflict, Unavailable
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_services.tokens import Tokens

_IN_ANOTHER_MODE = {
    "embedded": "is embedded; add --embedded, or move its log with `treemem move-to-kafka`",
    "kafka": "has its log in Kafka; start it with `treemem up`, or give an embedded one another --dir",
    "moving": "is being moved to Kafka; finish that with `treemem move-to-kafka`",
}


def up(arguments: Namespace) -> int:
    folder = stack_folder(arguments.dir)
    if not arguments.detach:
        stack = _in_mode(Stack.load_or_create(folder), arguments.embedded)
        if RunState.load(stack.folder).supervised:
            raise Conflict(f"the stack in {stack.folder} is already running")
        supervise(stack, _prepare(stack, arguments.embedded), arguments.workers)
        return 0
    with start_lock(folder):
        stack = _in_mode(Stack.load_or_create(folder), arguments.embedded)
        if RunState.load(stack.folder).supervised:
            return _await_ready(stack, None)
        _prepare(stack, arguments.embedded)
        return detach(stack, arguments.workers)


def detach(stack: Stack, workers: int) -> int:
    mode = ["--embedded"] if stack.config.mode == "embedded" else ["--workers", str(workers)]
    with stack.log_file("supervisor").open("wb") as log:
        child = subprocess.Popen(
            [*SELF, "up", "--dir", str(stack.folder), *mode],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        return _await_ready(stack, child)
    except KeyboardInterrupt:
        child.terminate()
        raise


def down(arguments: Namespace) -> None:
    stack = Stack.load(stack_folder(arguments.dir))
    print_progress("Stopped." if stop_stack(stack) else "The stack was not running.")
    if arguments.wipe:
        stack.wipe()
        print_progress(f"Deleted {stack.folder}.")


def env(arguments: Namespace) -> None:
    stack = Stack.load(stack_folder(arguments.dir))
    running = RunState.load(stack.folder)
    if not (running.supervised and running.ready):
        stopped = (
            f"is not running; start it with `treemem up{' --embedded' * (stack.config.mode == 'embedded')}`"
        )
        state = "is still starting" if running.supervised else stopped
        state = _IN_ANOTHER_MODE["moving"] if stack.config.mode == "moving" else state
        raise Unavailable(f"the stack in {stack.folder} {state}")
    token = Tokens(Settings(secret=stack.config.secret)).issue(
        DEFAULT_TENANT, {"*": ["read", "write", "erase"]}
    )
    variables = stack.environment() | {"TREEMEM_TOKEN": token}
    if arguments.json:
        return print_json(variables)
    stale = {name: "" for name in OF_A_LOG if os.environ.get(name)}  # from a stack in the other mode
    return print(
        "\n".join(f"export {name}={shlex.quote(value)}" for name, value in (stale | variables).items())
    )


def _in_mode(stack: Stack, embedded: bool) -> Stack:
    if stack.config.mode and stack.config.mode != ("embedded" if embedded else "kafka"):
        raise Conflict(f"the stack in {stack.folder} {_IN_ANOTHER_MODE[stack.config.mode]}")
    return stack


def _prepare(stack: Stack, embedded: bool) -> Programs:
    forget_other_servers()
    embedder = Settings.from_env().embedder
    if not embedded and (cause := kafka_download_error()):
        raise Unavailable(cause + ". `treemem up --embedded` needs no Kafka" * (not stack.config.mode))
    programs = fetch_programs(embedded)
    if embedder:
        _fetch_model(embedder)
    stack.set_mode("embedded" if embedded else "kafka")
    return programs


def _fetch_model(name: str) -> None:
    from treemem_core.models.onnx import fetch_model

    if name.startswith((TORCH_PREFIX, ENDPOINT_PREFIX)):
        return
    try:
        fetch_model(name)
    except Unavailable as error:
        print_progress(f"Warning: {error}. Recall goes by words alone until the workers can fetch it.")


def _await_ready(stack: Stack, child: subprocess.Popen[bytes] | None) -> int:
    """Relays what a detached supervisor says, until it is ready or gone."""
    if child is None:
        while (running := RunState.load(stack.folder)).supervised and not running.ready:
            time.sleep(0.1)
        print_progress(
            f"The stack in {stack.folder} {'is already running' if running.supervised else 'has stopped'}."
        )
        return int(not running.supervised)
    with stack.log_file("supervisor").open(errors="replace") as log:
        while True:
            running, ended = RunState.load(stack.folder), child.poll() is not None
            print_progress(log.read(), end="")
            if ended or (running.ready and running.supervised):
                return int(ended)
            time.sleep(0.1)
