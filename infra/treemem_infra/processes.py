"""The record of a stack's processes, by which other commands find them."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import orjson
import psutil

from treemem_infra.stack import write_private

STOP_SECONDS = 30.0


@dataclass(frozen=True)
class Process:
    """Known by its start as well as its id, since ids are used again."""

    pid: int
    started: float
    stop_signal: int = signal.SIGTERM
    restarts: int = 0

    @classmethod
    def of(cls, pid: int, stop_signal: int = signal.SIGTERM, restarts: int = 0) -> Self:
        return cls(pid, _start(psutil.Process(pid)), int(stop_signal), restarts)

    @property
    def alive(self) -> bool:
        try:
            found = psutil.Process(self.pid)
            return abs(_start(found) - self.started) < 0.5 and found.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def send(self, number: int) -> None:
        if self.alive:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


def _start(process: psutil.Process) -> float:
    """Linux reckons it from the boot time, which moves when the clock is set."""
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def lower_priority(pid: int, niceness: int) -> None:
    """Lowers a session leader's priority, and its session's, by which Linux may share out time first."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, niceness)
    with suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))


def stop_all(processes: list[Process], seconds: float = STOP_SECONDS) -> None:
    """Asks each to stop, and kills those that take too long."""
    for process in processes:
        process.send(process.stop_signal)
    deadline = time.monotonic() + seconds
    while running := [process for process in processes if process.alive]:
        if time.monotonic() > deadline:
            for process in running:
                process.kill_group()
                process.send(signal.SIGKILL)
        time.sleep(0.05)


@dataclass
class RunState:
    """`waves` were started in order, and stop in the reverse."""

    supervisor: Process | None = None
    ready: bool = False
    waves: list[dict[str, Process]] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            saved = orjson.loads((folder / "running.json").read_bytes())
        except FileNotFoundError:
            return cls()
        if saved["boot"] != _boot():
            return cls()
        waves = [{name: Process(**process) for name, process in wave.items()} for wave in saved["waves"]]
        return cls(Process(**saved["supervisor"]), saved["ready"], waves)

    @property
    def supervised(self) -> bool:
        return self.supervisor is not None and self.supervisor.alive

    @property
    def children(self) -> dict[str, Process]:
        return {name: process for wave in self.waves for name, process in wave.items()}

    def save(self, folder: Path) -> None:
        write_private(folder / "running.json", orjson.dumps(asdict(self) | {"boot": _boot()}))

    def stop_children(self) -> None:
        for wave in reversed(self.waves):
            stop_all(list(wave.values()))


def _boot() -> str:
    """After a reboot, Linux may give another process both the same id and the same start."""
    file = Path("/proc/sys/kernel/random/boot_id")
    return file.read_text() if file.exists() else ""
