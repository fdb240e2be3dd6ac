"""The state of the whole system, for `/metrics`, `/readyz` and `treemem status`."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

from treemem_core.queues.threads import QUEUES
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, schema
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.status import Totals, totals
from treemem_schemas.errors import TreememError


@dataclass
class Status:
    """What could be learnt. `problems` says, for each server that did not answer, why not."""

    problems: dict[str, str] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    totals: Totals | None = None
    ends: list[int] = field(default_factory=list)
    lag_events: dict[int, int] = field(default_factory=dict)
    lag_seconds: dict[int, float] = field(default_factory=dict)
    nudges: dict[str, int] = field(default_factory=dict)


def problems(runtime: Runtime, servers: Iterable[str]) -> dict[str, str]:
    """Why each of these servers cannot be used, if it cannot."""

    def postgres() -> None:
        with runtime.database.read() as connection:
            schema.require_current(connection, runtime.database)

    probes = {
        "postgres": postgres,
        runtime.settings.server_names[0]: lambda: runtime.reader.end_offset(0),
        "valkey": lambda: runtime.job_queue.waiting(QUEUES[0]),
    }
    return _attempt({server: probes[server] for server in servers})


def gather(runtime: Runtime) -> Status:
    status = Status()

    def postgres() -> None:
        with runtime.database.read() as connection:
            status.checkpoints = checkpoints.every(connection)
            status.totals = totals(connection, runtime.database.schema, runtime.settings.burst_writes)

    def valkey() -> None:
        status.nudges = {queue: runtime.job_queue.waiting(queue) for queue in QUEUES}

    def log() -> None:
        epoch = status.checkpoints[0].epoch if status.checkpoints else runtime.reader.require_epoch()
        runtime.topics.check(epoch)
        status.ends = runtime.reader.end_offsets(range(epoch.partitions))
        for checkpoint, end in zip(status.checkpoints, status.ends, strict=False):
            status.lag_events[checkpoint.partition] = max(0, end - checkpoint.next_offset)
            status.lag_seconds[checkpoint.partition] = lag_seconds(runtime, checkpoint, end)

    status.problems = _attempt({"postgres": postgres, "valkey": valkey})
    status.problems |= _attempt({runtime.settings.server_names[0]: log})
    return status


def lag_seconds(runtime: Runtime, checkpoint: Checkpoint, end: int) -> float:
    """The age of the oldest record before `end` that is yet to be folded."""
    if checkpoint.next_offset >= end:
        return 0.0
    batch = runtime.reader.read(checkpoint.epoch, checkpoint.partition, checkpoint.next_offset, end, limit=1)
    return (datetime.now(UTC) - batch.records[0].time).total_seconds() if batch.records else 0.0


def _attempt(probes: dict[str, Callable[[], object]]) -> dict[str, str]:
    with ThreadPoolExecutor() as pool:
        running = {server: pool.submit(probe) for server, probe in probes.items()}
    found = {}
    for server, future in running.items():
        try:
            future.result()
        except TreememError as error:
            found[server] = str(error)
    return found
