"""Starts a stack's processes, restarts those that die, and stops them in order."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from filelock import FileLock, Timeout

from treemem_infra.processes import RUN_STATE_FILE, STOP_SECONDS, Process, RunState, lower_priority, stop_all
from treemem_infra.stack import Stack
from treemem_schemas.errors import Conflict, Unavailable

START_SECONDS = 180.0
# A process that ran at least this long is restarted at once. One that died sooner gets a growing back-off.
_STABLE_SECONDS = 20.0
_MAX_BACKOFF_SECONDS = 10.0
# A larger log file is renamed to `.old` when its service next starts.
_MAX_LOG_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Service:
    """Describes a program that the supervisor keeps running."""

    name: str
    command: Sequence[str]
    ready: Callable[[], bool] = lambda: True
    """Tells whether the program has finished starting."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further keyword arguments for `subprocess.Popen`."""
    stop_signal: int = signal.SIGTERM
    niceness: int = 0


@dataclass
class _Child:
    """Tracks a service's current process, and its back-off after a crash."""

    service: Service
    wave: dict[str, Process]
    popen: subprocess.Popen[bytes]
    started_at: float = field(default_factory=time.monotonic)
    backoff_seconds: float = 0.0
    restart_at: float | None = None


class Supervisor:
    """Runs a stack's services until `stop` is set, and tells `report` of restarts. See `open_supervisor`."""

    def __init__(self, stack: Stack, stop: threading.Event, report: Callable[[str], object]) -> None:
        self._stack = stack
        self._stop = stop
        self._report = report
        self._children: list[_Child] = []
        self._state = RunState(Process.from_pid(os.getpid()), release=version("treemem"))
        self._state.save(stack.folder)

    def start(self, services: Sequence[Service]) -> None:
        """Starts services together, and waits until all are ready or `stop` is set.

        Raises `Unavailable`, with the end of its log, if one exits or is not ready in `START_SECONDS`.
        """
        wave: dict[str, Process] = {}
        self._state.waves.append(wave)
        starting = [_Child(service, wave, self._spawn(service, wave)) for service in services]
        self._children += starting
        deadline = time.monotonic() + START_SECONDS
        while True:
            starting = [child for child in starting if not child.service.ready()]
            if not starting or self._stop.wait(0.1):
                return
            for child in starting:
                if child.popen.poll() is not None or time.monotonic() > deadline:
                    log = self._stack.log_file(child.service.name)
                    last_lines = " | ".join(log.read_text(errors="replace").splitlines()[-3:])[-500:]
                    raise Unavailable(f"{child.service.name} did not start: {last_lines} (see {log})")

    def watch(self) -> None:
        """Marks the stack as ready, and then restarts any service that exits, until `stop` is set."""
        self._state.ready = True
        self._state.save(self._stack.folder)
        while not self._stop.wait(0.2):
            for child in self._children:
                if child.popen.poll() is not None:
                    self._restart_when_due(child)

    def close(self) -> None:
        """Stops every service, and removes the record that the stack is running."""
        self._state.stop_children()
        for child in self._children:
            child.popen.wait()
        (self._stack.folder / RUN_STATE_FILE).unlink(missing_ok=True)

    def _restart_when_due(self, child: _Child) -> None:
        """Schedules the restart of a service that has exited, and performs it once its back-off is over."""
        name, now = child.service.name, time.monotonic()
        if child.restart_at is None:
            child.wave[name].kill_group()  # processes that it forked may have outlived it
            if now - child.started_at > _STABLE_SECONDS:
                child.backoff_seconds = 0.0
            else:
                child.backoff_seconds = min(_MAX_BACKOFF_SECONDS, 2 * child.backoff_seconds + 0.25)
            child.restart_at = now + child.backoff_seconds
            self._report(f"{name} ended with status {child.popen.returncode}; starting it again")
        if now >= child.restart_at:
            child.popen = self._spawn(child.service, child.wave)
            child.started_at, child.restart_at = now, None

    def _spawn(self, service: Service, wave: dict[str, Process]) -> subprocess.Popen[bytes]:
        """Starts a service's process with its output in its log file, and records the process in `wave`."""
        log = self._stack.log_file(service.name)
        if log.exists() and log.stat().st_size > _MAX_LOG_BYTES:
            log.replace(log.with_suffix(".old"))
        with log.open("ab") as output:
            # In a session of its own, so that Ctrl-C reaches only the supervisor, which stops all in order.
            popen = subprocess.Popen(
                service.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **service.options,
            )
        if service.niceness:
            lower_priority(popen.pid, service.niceness)
        restarts = wave[service.name].restarts + 1 if service.name in wave else 0
        wave[service.name] = Process.from_pid(popen.pid, service.stop_signal, restarts)
        self._state.save(self._stack.folder)
        return popen


@contextmanager
def open_supervisor(
    stack: Stack, stop: threading.Event, report: Callable[[str], object]
) -> Iterator[Supervisor]:
    """Makes this process the stack's supervisor, and stops all of its services when the block ends.

    Raises `Conflict` if the stack already has a supervisor.
    """
    lock = FileLock(stack.folder / "supervisor.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(f"the stack in {stack.folder} is already running") from None
    try:
        RunState.load(stack.folder).stop_children()  # left behind if the last supervisor was killed
        supervisor = Supervisor(stack, stop, report)
        try:
            yield supervisor
        finally:
            supervisor.close()
    finally:
        lock.release()


def stop_stack(stack: Stack) -> bool:
    """Stops a stack that another process supervises, or its orphans. Returns whether anything was running."""
    state = RunState.load(stack.folder)
    was_running = state.supervised or any(child.alive for child in state.children.values())
    if state.supervisor:
        stop_all([state.supervisor], timeout=3 * STOP_SECONDS)
    RunState.load(stack.folder).stop_children()
    return was_running
