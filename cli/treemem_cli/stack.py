"""Implements `up`, `down` and `env`, which start, stop and describe the local stack."""

import os
import shlex
import subprocess
import time
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path

from treemem_cli.output import print_json, print_progress
from treemem_cli.supervisor import LOG_VARIABLES, SELF, forget_other_servers, supervise
from treemem_core.settings import Settings
from treemem_infra.processes import RunState
from treemem_infra.programs import Programs, fetch_programs, kafka_download_error
from treemem_infra.stack import Stack, stack_folder, start_lock
from treemem_infra.supervisor import stop_stack
from treemem_schemas.errors import Conflict, Unavailable
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_services.tokens import Tokens

# For each mode that a stack may be in: how to end the sentence "the stack ...", if another was expected.
_WRONG_MODE_ADVICE = {
    "embedded": "is embedded; add --embedded, or move its log with `treemem move-to-kafka`",
    "kafka": "has its log in Kafka; start it with `treemem up`, or give an embedded one another --dir",
    "moving": "is being moved to Kafka; finish that with `treemem move-to-kafka`",
}


def up(arguments: Namespace) -> int:
    """Runs the stack in the foreground. With `--detach`, starts or joins it in the background instead."""
    folder = stack_folder(arguments.dir)
    if not arguments.detach:
        stack = _open_stack(folder, arguments.embedded)
        if RunState.load(stack.folder).supervised:
            _warn_if_other_release(stack)
            raise Conflict(f"the stack in {stack.folder} is already running")
        stack.add_databases(arguments.databases)
        supervise(stack, _prepare(stack, arguments.embedded), arguments.workers)
        return 0
    with start_lock(folder):
        stack = _open_stack(folder, arguments.embedded)
        if RunState.load(stack.folder).supervised:
            if arguments.databases > len(stack.postgres_services):
                raise Conflict(f"the stack in {stack.folder} is running; stop it before you add a database")
            return _join(stack)
        stack.add_databases(arguments.databases)
        _prepare(stack, arguments.embedded)
        return detach(stack, arguments.workers)


def detach(stack: Stack, workers: int) -> int:
    """Runs `treemem up` in the background, relaying its output. Returns 0 once it is ready, 1 if it ends."""
    mode_flags = ["--embedded"] if stack.config.mode == "embedded" else ["--workers", str(workers)]
    log_file = stack.log_file("supervisor")
    with log_file.open("wb") as output:
        supervisor = subprocess.Popen(
            [*SELF, "up", "--dir", str(stack.folder), *mode_flags],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with log_file.open(errors="replace") as log:
            while True:
                state, has_exited = RunState.load(stack.folder), supervisor.poll() is not None
                print_progress(log.read(), end="")
                if has_exited or (state.ready and state.supervised):
                    return 1 if has_exited else 0
                time.sleep(0.1)
    except KeyboardInterrupt:
        supervisor.terminate()
        raise


def down(arguments: Namespace) -> None:
    """Stops the stack, and with `--wipe` deletes its data."""
    stack = Stack.load(stack_folder(arguments.dir))
    print_progress("Stopped." if stop_stack(stack) else "The stack was not running.")
    if arguments.wipe:
        stack.wipe()
        print_progress(f"Deleted {stack.folder}.")


def env(arguments: Namespace) -> None:
    """Prints the variables that point at the running stack, with a token for all of the default tenant."""
    stack = Stack.load(stack_folder(arguments.dir))
    _require_ready(stack)
    _warn_if_other_release(stack)
    variables = stack.environment() | {"TREEMEM_TOKEN": _issue_token(stack)}
    if arguments.json:
        print_json(variables)
        return
    # The shell may still have the variables of a stack in the other mode, which would conflict with these.
    stale = [name for name in os.environ if name in LOG_VARIABLES or name.startswith("TREEMEM_DATABASE_")]
    cleared = {name: "" for name in stale if os.environ[name]}
    for name, value in (cleared | variables).items():
        print(f"export {name}={shlex.quote(value)}")


def client_arguments(dir_option: str | None) -> dict[str, str]:
    """Returns a client's arguments for the running stack. Raises `NotFound` or `Unavailable` without one."""
    stack = Stack.load(stack_folder(dir_option))
    _require_ready(stack)
    url = stack.environment()["TREEMEM_URL"]
    return {"url": url, "token": _issue_token(stack), "kafka": "", "tenant": DEFAULT_TENANT}


def _issue_token(stack: Stack) -> str:
    tokens = Tokens(Settings(secret=stack.config.secret))
    return tokens.issue(DEFAULT_TENANT, {"*": ["read", "write", "erase"]})


def _open_stack(folder: Path, embedded: bool) -> Stack:
    """Opens or creates a stack. Raises `Conflict` if its log is not where `--embedded` says."""
    stack = Stack.load_or_create(folder)
    if stack.config.mode and stack.config.mode != ("embedded" if embedded else "kafka"):
        raise Conflict(f"the stack in {stack.folder} {_WRONG_MODE_ADVICE[stack.config.mode]}")
    return stack


def _require_ready(stack: Stack) -> None:
    """Raises `Unavailable`, with what to do about it, unless the stack is running and ready."""
    state = RunState.load(stack.folder)
    if state.supervised and state.ready:
        return
    if stack.config.mode == "moving":
        problem = _WRONG_MODE_ADVICE["moving"]
    elif state.supervised:
        problem = "is still starting"
    else:
        flag = " --embedded" if stack.config.mode == "embedded" else ""
        problem = f"is not running; start it with `treemem up{flag}`"
    raise Unavailable(f"the stack in {stack.folder} {problem}")


def _warn_if_other_release(stack: Stack) -> None:
    """Warns if another release started the running stack, because a stack is upgraded only as it starts.

    `Memory.embedded` looks for the prefix "Warning: ", and passes the rest on to its caller.
    """
    running, installed = RunState.load(stack.folder).release, version("treemem")
    if running != installed:
        starter = f"treemem {running}" if running else "an older release of treemem"
        print_progress(
            f"Warning: the stack in {stack.folder} was started by {starter}, not by the installed one. "
            f"To upgrade it, run `treemem down --dir {shlex.quote(str(stack.folder))}` and start it again."
        )


def _prepare(stack: Stack, embedded: bool) -> Programs:
    """Downloads the servers and the embedding model, and then records the stack's mode."""
    forget_other_servers()
    embedder = Settings.from_env().embedder
    if not embedded and (cause := kafka_download_error()):
        if not stack.config.mode:  # a new stack can still choose
            cause += ". `treemem up --embedded` needs no Kafka"
        raise Unavailable(cause)
    programs = fetch_programs(embedded)
    if embedder:
        _fetch_embedder(embedder)
    stack.set_mode("embedded" if embedded else "kafka")
    return programs


def _fetch_embedder(name: str) -> None:
    """Downloads an embedding model. A failure is only a warning, because recall works without one."""
    from treemem_core.models.embedder import prefetch

    try:
        prefetch(name)
    except Unavailable as error:
        print_progress(f"Warning: {error}. Recall goes by words alone until the workers can fetch it.")


def _join(stack: Stack) -> int:
    """Waits for a stack that another process supervises. Returns 0 once it is ready, and 1 if it stops."""
    while (state := RunState.load(stack.folder)).supervised and not state.ready:
        time.sleep(0.1)
    if not state.supervised:
        print_progress(f"The stack in {stack.folder} has stopped.")
        return 1
    print_progress(f"The stack in {stack.folder} is already running.")
    _warn_if_other_release(stack)
    return 0
