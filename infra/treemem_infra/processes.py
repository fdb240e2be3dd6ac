"""Records a stack's processes in its `running.json`, so that other commands can find and stop them."""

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

RUN_STATE_FILE = "running.json"
STOP_SECONDS = 30.0


@dataclass(frozen=True)
class Process:
    """Identifies a process by its id and its start time, because the system reuses ids."""

    pid: int
    started: float
    stop_signal: int = signal.SIGTERM
    restarts: int = 0
    """How many times the supervisor has restarted the service that this process runs."""

    @classmethod
    def from_pid(cls, pid: int, stop_signal: int = signal.SIGTERM, restarts: int = 0) -> Self:
        """Describes the process that has this id now."""
        return cls(pid, _start_time(psutil.Process(pid)), int(stop_signal), restarts)

    @property
    def alive(self) -> bool:
        """Tells whether this very process is still running."""
        try:
            current = psutil.Process(self.pid)
            return abs(_start_time(current) - self.started) < 0.5 and current.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def send(self, signal_number: int) -> None:
        """Sends the process a signal, unless it has ended."""
        if self.alive:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)

    def kill_group(self) -> None:
        """Kills the process group that this process leads, which includes whatever it has forked."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


def _start_time(process: psutil.Process) -> float:
    """Returns when a process started, in a form that stays the same when the system's clock is set.

    Linux derives the start from the boot time, which moves with the clock, so there it is counted from boot.
    """
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def lower_priority(pid: int, niceness: int) -> None:
    """Lowers the CPU priority of a session leader, where the system permits that.

    Linux may divide CPU time among sessions (autogroups) first, so the session's priority is lowered too.
    """
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, niceness)
    with suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))


def stop_all(processes: list[Process], timeout: float = STOP_SECONDS) -> None:
    """Asks each process to stop, kills those that still run after `timeout` seconds, and waits for all."""
    for process in processes:
        process.send(process.stop_signal)
    deadline = time.monotonic() + timeout
    while remaining := [process for process in processes if process.alive]:
        if time.monotonic() > deadline:
            for process in remaining:
                process.kill_group()
                process.send(signal.SIGKILL)
        time.sleep(0.05)


@dataclass
class RunState:
    """Describes what is running in a stack. The field names are stored, and other releases read them."""

    supervisor: Process | None = None
    ready: bool = False
    """Whether every service has finished starting."""
    waves: list[dict[str, Process]] = field(default_factory=list)
    """The services that were started together, by name. Waves start in order, and stop in reverse order."""
    release: str | None = None
    """The version of treemem that started the stack. Release 0.1.0 does not record it."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads the state of the stack in `folder`. It is empty if none was saved since the last boot."""
        try:
            saved = orjson.loads((folder / RUN_STATE_FILE).read_bytes())
        except FileNotFoundError:
            return cls()
        if saved["boot"] != _boot_id():
            return cls()
        waves = [{name: Process(**process) for name, process in wave.items()} for wave in saved["waves"]]
        return cls(Process(**saved["supervisor"]), saved["ready"], waves, saved.get("release"))

    @property
    def supervised(self) -> bool:
        """Tells whether the stack's supervisor is running."""
        return self.supervisor is not None and self.supervisor.alive

    @property
    def children(self) -> dict[str, Process]:
        """Maps the name of each service to its latest process, which may have ended."""
        return {name: process for wave in self.waves for name, process in wave.items()}

    def save(self, folder: Path) -> None:
        """Writes this state into the stack's folder."""
        write_private(folder / RUN_STATE_FILE, orjson.dumps(asdict(self) | {"boot": _boot_id()}))

    def stop_children(self) -> None:
        """Stops every service, starting with the last wave."""
        for wave in reversed(self.waves):
            stop_all(list(wave.values()))


def _boot_id() -> str:
    """Identifies this boot of Linux. After a reboot, a process may repeat an old id and start time."""
    file = Path("/proc/sys/kernel/random/boot_id")
    return file.read_text() if file.exists() else ""
