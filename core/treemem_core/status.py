"""Gathers the state of the whole system, for `/metrics`, `/readyz` and `treemem status`."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

from treemem_core.projections.registry import PROJECTIONS
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, schema
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.status import Totals, totals
from treemem_schemas.errors import TreememError

QUEUES = ("fold", *(projection.name for projection in PROJECTIONS), "embed", "extract", "upkeep")


@dataclass
class Status:
    """What the servers reported. The parts that a failing server would have given are left empty."""

    problems: dict[str, str] = field(default_factory=dict)
    """Why each server that did not answer failed, by its name."""
    checkpoints: list[Checkpoint] = field(default_factory=list)
    totals: Totals | None = None
    end_offsets: list[int] = field(default_factory=list)
    lag_events: dict[int, int] = field(default_factory=dict)
    lag_seconds: dict[int, float] = field(default_factory=dict)
    queue_lengths: dict[str, int] = field(default_factory=dict)


def problems(runtime: Runtime, servers: Iterable[str]) -> dict[str, str]:
    """Probes these servers, and returns the error of each that cannot be used."""

    def postgres() -> None:
        with runtime.database.read() as connection:
            schema.require_current(connection, runtime.database)

    probes = {
        "postgres": postgres,
        runtime.settings.server_names[0]: lambda: runtime.reader.end_offset(0),
        "valkey": lambda: runtime.job_queue.length(QUEUES[0]),
    }
    return _run_probes({server: probes[server] for server in servers})


def gather(runtime: Runtime) -> Status:
    """Asks every server for its figures."""
    status = Status()

    def postgres() -> None:
        with runtime.database.read() as connection:
            status.checkpoints = checkpoints.every(connection)
            status.totals = totals(connection, runtime.database.schema, runtime.settings.burst_writes)

    def valkey() -> None:
        status.queue_lengths = {queue: runtime.job_queue.length(queue) for queue in QUEUES}

    def log() -> None:
        epoch = status.checkpoints[0].epoch if status.checkpoints else runtime.reader.require_epoch()
        runtime.topics.check(epoch)
        status.end_offsets = runtime.reader.end_offsets(range(epoch.partitions))
        for checkpoint, end in zip(status.checkpoints, status.end_offsets, strict=False):
            status.lag_events[checkpoint.partition] = max(0, end - checkpoint.next_offset)
            status.lag_seconds[checkpoint.partition] = lag_seconds(runtime, checkpoint, end)

    status.problems = _run_probes({"postgres": postgres, "valkey": valkey})
    status.problems |= _run_probes({runtime.settings.server_names[0]: log})  # which needs the checkpoints
    return status


def lag_seconds(runtime: Runtime, checkpoint: Checkpoint, end: int) -> float:
    """Returns the age of the oldest record before the offset `end` that has not been folded."""
    if checkpoint.next_offset >= end:
        return 0.0
    batch = runtime.reader.read(checkpoint.epoch, checkpoint.partition, checkpoint.next_offset, end, limit=1)
    return (datetime.now(UTC) - batch.records[0].time).total_seconds() if batch.records else 0.0


def _run_probes(probes: dict[str, Callable[[], object]]) -> dict[str, str]:
    """Runs the probes side by side, and returns the error of each that failed."""
    with ThreadPoolExecutor() as pool:
        futures = {server: pool.submit(probe) for server, probe in probes.items()}
    errors = {}
    for server, future in futures.items():
        try:
            future.result()
        except TreememError as error:
            errors[server] = str(error)
    return errors
