"""Gathers the state of the whole system, for `/metrics`, `/readyz` and `treemem status`."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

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
    open_transactions: list[int] = field(default_factory=list)
    """The partitions whose fold has to wait for another producer's Kafka transaction."""
    queue_lengths: dict[str, int] = field(default_factory=dict)


def problems(runtime: Runtime, servers: Iterable[str]) -> dict[str, str]:
    """Probes these servers, and returns the error of each that cannot be used or does not answer in time."""

    def use_postgres() -> None:
        with runtime.database.read() as connection:
            schema.require_current(connection, runtime.database)

    return _probe(runtime, servers, use_postgres)


def unreachable(runtime: Runtime, servers: Iterable[str]) -> dict[str, str]:
    """Probes these servers, and returns an error for each that fails or does not answer in time.

    Unlike `problems`, it does not count a busy pool or an old migration against Postgres.
    """

    def ping_postgres() -> None:
        runtime.database.ping()

    return _probe(runtime, servers, ping_postgres)


def _probe(runtime: Runtime, servers: Iterable[str], ask_postgres: Callable[[], None]) -> dict[str, str]:
    """Makes a small request of each server at once, and returns the error of each that fails or is late.

    Callers share a request that is still running, by the name of the function that makes it.
    """

    def ask_log() -> None:
        runtime.reader.end_offset(0)

    def ask_valkey() -> None:
        runtime.job_queue.length(QUEUES[0])

    calls = {"postgres": ask_postgres, runtime.settings.server_names[0]: ask_log, "valkey": ask_valkey}
    started = {server: runtime.probes.start(calls[server].__name__, calls[server]) for server in servers}
    wait(started.values(), runtime.settings.probe_milliseconds / 1000)
    return _errors(started)


def gather(runtime: Runtime, known_problems: Mapping[str, str] | None = None) -> Status:
    """Asks every server for its figures, apart from those that are already known to have a problem."""
    status = Status(dict(known_problems or {}))

    def postgres() -> None:
        with runtime.database.read() as connection:
            status.checkpoints = checkpoints.every(connection)
            status.totals = totals(connection, runtime.database.schema, runtime.settings.burst_writes)

    def valkey() -> None:
        status.queue_lengths = {queue: runtime.job_queue.length(queue) for queue in QUEUES}

    def log() -> None:
        epoch = status.checkpoints[0].epoch if status.checkpoints else runtime.reader.require_epoch()
        runtime.topics.check(epoch)
        status.end_offsets = runtime.reader.uncommitted.end_offsets(range(epoch.partitions))
        committed_ends = runtime.reader.end_offsets(range(epoch.partitions))
        by_partition = zip(status.checkpoints, status.end_offsets, committed_ends, strict=False)
        for checkpoint, end, committed_end in by_partition:
            status.lag_events[checkpoint.partition] = max(0, end - checkpoint.next_offset)
            status.lag_seconds[checkpoint.partition] = lag_seconds(runtime, checkpoint, end, committed_end)
            if committed_end <= checkpoint.next_offset < end:
                status.open_transactions.append(checkpoint.partition)

    def ask(calls: dict[str, Callable[[], None]]) -> None:
        with ThreadPoolExecutor() as pool:
            asked = {name: pool.submit(call) for name, call in calls.items() if name not in status.problems}
        status.problems |= _errors(asked)

    ask({"postgres": postgres, "valkey": valkey})
    ask({runtime.settings.server_names[0]: log})  # which needs the checkpoints
    return status


def lag_seconds(runtime: Runtime, checkpoint: Checkpoint, end: int, committed_end: int) -> float:
    """Returns the age of the oldest record before the offset `end` that has not been folded.

    An open transaction holds back the records from `committed_end` on.
    """
    if checkpoint.next_offset >= end:
        return 0.0
    if checkpoint.next_offset < committed_end:
        reader, end = runtime.reader, min(end, committed_end)
    else:
        reader = runtime.reader.uncommitted
    batch = reader.read(checkpoint.epoch, checkpoint.partition, checkpoint.next_offset, end, limit=1)
    return (datetime.now(UTC) - batch.records[0].time).total_seconds() if batch.records else 0.0


def _errors(calls: Mapping[str, Future[Any]]) -> dict[str, str]:
    """Returns the error of each server whose call has failed, or is still running."""
    errors = {}
    for server, call in calls.items():
        try:
            call.result(timeout=0)
        except TreememError as error:
            errors[server] = str(error)
        except TimeoutError:
            errors[server] = f"{server.capitalize()} does not answer"
    return errors
