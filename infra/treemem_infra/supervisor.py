"""Runs a stack's processes, and restarts those that die."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from filelock import FileLock, Timeout

from treemem_infra.processes import STOP_SECONDS, Process, RunState, lower_priority, stop_all
from treemem_infra.stack import Stack
from treemem_schemas.errors import Conflict, Unavailable

START_SECONDS = 180.0
_STEADY_SECONDS = 20.0
_LONGEST_PAUSE = 10.0
_LOG_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Service:
    name: str
    command: Sequence[str]
    ready: Callable[[], bool] = lambda: True
    options: Mapping[str, Any] = field(default_factory=dict)
    stop_signal: int = signal.SIGTERM
    niceness: int = 0


@dataclass
class _Child:
    service: Service
    wave: dict[str, Process]
    popen: subprocess.Popen[bytes]
    started: float = field(default_factory=time.monotonic)
    pause: float = 0.0
    restart_at: float | None = None


class Supervisor:
    def __init__(self, stack: Stack, stop: threading.Event, report: Callable[[str], object]) -> None:
        self._stack, self._stop, self._report = stack, stop, report
        self._running = RunState(Process.of(os.getpid()))
        self._running.save(stack.folder)
        self._children: list[_Child] = []

    def start(self, services: Sequence[Service]) -> None:
        """Starts services together, and waits until all are ready or a stop is asked for."""
        wave: dict[str, Process] = {}
        self._running.waves.append(wave)
        waiting = [_Child(service, wave, self._spawn(service, wave)) for service in services]
        self._children += waiting
        deadline = time.monotonic() + START_SECONDS
        while (waiting := [c for c in waiting if not c.service.ready()]) and not self._stop.wait(0.1):
            for child in waiting:
                if child.popen.poll() is not None or time.monotonic() > deadline:
                    log = self._stack.log_file(child.service.name)
                    last = " | ".join(log.read_text(errors="replace").splitlines()[-3:])[-500:]
                    raise Unavailable(f"{child.service.name} did not start: {last} (see {log})")

    def watch(self) -> None:
        """Marks the stack as ready, and keeps it running until a stop is asked for."""
        self._running.ready = True
        self._running.save(self._stack.folder)
        while not self._stop.wait(0.2):
            for child in self._children:
                if child.popen.poll() is not None:
                    self._revive(child)

    def close(self) -> None:
        self._running.stop_children()
        for child in self._children:
            child.popen.wait()
        (self._stack.folder / "running.json").unlink(missing_ok=True)

    def _revive(self, child: _Child) -> None:
        name, now = child.service.name, time.monotonic()
        if child.restart_at is None:
            child.wave[name].kill_group()  # what it forked
            steady = now - child.started > _STEADY_SECONDS
            child.pause = 0.0 if steady else min(_LONGEST_PAUSE, 2 * child.pause + 0.25)
            child.restart_at = now + child.pause
            self._report(f"{name} ended with status {child.popen.returncode}; starting it again")
        if now >= child.restart_at:
            child.popen, child.started, child.restart_at = self._spawn(child.service, child.wave), now, None

    def _spawn(self, service: Service, wave: dict[str, Process]) -> subprocess.Popen[bytes]:
        log = self._stack.log_file(service.name)
        if log.exists() and log.stat().st_size > _LOG_BYTES:
            log.replace(log.with_suffix(".old"))
        with log.open("ab") as out:
            # In a session of its own, so that Ctrl-C reaches only the supervisor, which stops all in order.
            popen = subprocess.Popen(
                service.command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
                **service.options,
            )
        if service.niceness:
            lower_priority(popen.pid, service.niceness)
        restarts = wave[service.name].restarts + 1 if service.name in wave else 0
        wave[service.name] = Process.of(popen.pid, service.stop_signal, restarts)
        self._running.save(self._stack.folder)
        return popen


@contextmanager
def open_supervisor(
    stack: Stack, stop: threading.Event, report: Callable[[str], object]
) -> Iterator[Supervisor]:
    lock = FileLock(stack.folder / "supervisor.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(f"the stack in {stack.folder} is already running") from None
    try:
        RunState.load(stack.folder).stop_children()  # orphans of a supervisor that was killed
        supervisor = Supervisor(stack, stop, report)
        try:
            yield supervisor
        finally:
            supervisor.close()
    finally:
        lock.release()


def stop_stack(stack: Stack) -> bool:
    """False if nothing was running."""
    running = RunState.load(stack.folder)
    was_running = running.supervised or any(child.alive for child in running.children.values())
    if running.supervisor:
        stop_all([running.supervisor], 3 * STOP_SECONDS)
    RunState.load(stack.folder).stop_children()
    return was_running
