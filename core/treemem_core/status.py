"""Gathers the state of the whole system, for `/metrics`, `/readyz` and `treemem status`."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from treemem_core.projections.registry import PROJECTIONS
from treemem_core.runtime import Runtime
from treemem_core.settings import postgres_server_name
from treemem_core.store import checkpoints, schema
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.database import Database
from treemem_core.store.ocr_queue import OCR
from treemem_core.store.search_blocks import PACK
from treemem_core.store.status import Totals, combined, totals
from treemem_schemas.errors import TreememError

GUARDED_JOBS = ("fold", *(projection.name for projection in PROJECTIONS), "embed", "extract")
"""The jobs that set an item aside if they keep failing on it."""
QUEUES = (*GUARDED_JOBS, PACK, "upkeep", OCR)


@dataclass
class Status:
    """What the servers reported. The parts that a failing server would have given are left empty."""

    problems: dict[str, str] = field(default_factory=dict)
    """Why each server that did not answer failed, by its name."""
    checkpoints: list[Checkpoint] = field(default_factory=list)
    """The checkpoints of the partitions that the answering databases hold, in order."""
    databases: dict[str, list[int]] = field(default_factory=dict)
    """The partitions that each of those databases holds."""
    totals: Totals | None = None
    """The figures of all databases together, if every one has answered."""
    end_offsets: list[int] = field(default_factory=list)
    lag_events: dict[int, int] = field(default_factory=dict)
    lag_seconds: dict[int, float] = field(default_factory=dict)
    open_transactions: list[int] = field(default_factory=list)
    """The partitions whose fold has to wait for another producer's Kafka transaction."""
    queue_lengths: dict[str, int] = field(default_factory=dict)


def problems(runtime: Runtime, servers: Iterable[str]) -> dict[str, str]:
    """Probes these servers, and returns the error of each that cannot be used or does not answer in time."""

    def use_postgres(database: Database) -> None:
        with database.read() as connection:
            schema.require_current(connection, database)

    return _probe(runtime, servers, use_postgres)


def unreachable(runtime: Runtime, servers: Iterable[str]) -> dict[str, str]:
    """Probes these servers, and returns an error for each that fails or does not answer in time.

    Unlike `problems`, it does not count a busy pool or an old migration against Postgres.
    """
    return _probe(runtime, servers, Database.ping)


def _probe(
    runtime: Runtime, servers: Iterable[str], ask_postgres: Callable[[Database], None]
) -> dict[str, str]:
    """Makes a small request of each server at once, and returns the error of each that fails or is late.

    Callers share a request that is still running.
    """

    def ask_log() -> None:
        runtime.reader.end_offset(0)

    def ask_valkey() -> None:
        runtime.job_queue.length(QUEUES[0])

    def start(server: str) -> Future[Any]:
        if on_database := databases.get(server):
            return runtime.probes.start(
                f"{ask_postgres.__name__}:{server}", lambda: ask_postgres(on_database.database)
            )
        return runtime.probes.start(server, ask_valkey if server == "valkey" else ask_log)

    databases = {postgres_server_name(one.database_name): one for one in runtime.on_each_database()}
    started = {server: start(server) for server in servers}
    wait(started.values(), runtime.settings.probe_milliseconds / 1000)
    return _errors(started)


def gather(runtime: Runtime, known_problems: Mapping[str, str] | None = None) -> Status:
    """Asks every server for its figures, apart from those that are already known to have a problem."""
    status = Status(dict(known_problems or {}))

    held: dict[int, Checkpoint] = {}
    totals_by_database: dict[str, Totals] = {}

    def postgres(name: str) -> None:
        database = runtime.on(name).database
        with database.read() as connection:
            own = {one.partition: one for one in checkpoints.every(connection) if one.is_held}
            held.update(own)
            status.databases[name] = list(own)
            totals_by_database[name] = totals(connection, database.schema, runtime.settings.burst_writes)

    def valkey() -> None:
        status.queue_lengths = {queue: runtime.job_queue.length(queue) for queue in QUEUES}

    def log() -> None:
        epochs = [checkpoint.epoch for checkpoint in status.checkpoints] or [runtime.reader.require_epoch()]
        epoch = max(epochs, key=lambda one: one.number)
        runtime.topics.check(epoch)
        status.end_offsets = runtime.reader.uncommitted.end_offsets(range(epoch.partitions))
        committed_ends = runtime.reader.end_offsets(range(epoch.partitions))
        for checkpoint in status.checkpoints:
            end, committed_end = (
                status.end_offsets[checkpoint.partition],
                committed_ends[checkpoint.partition],
            )
            status.lag_events[checkpoint.partition] = max(0, end - checkpoint.next_offset)
            status.lag_seconds[checkpoint.partition] = lag_seconds(runtime, checkpoint, end, committed_end)
            if committed_end <= checkpoint.next_offset < end:
                status.open_transactions.append(checkpoint.partition)

    def ask(calls: dict[str, Callable[[], None]]) -> None:
        with ThreadPoolExecutor() as pool:
            asked = {name: pool.submit(call) for name, call in calls.items() if name not in status.problems}
        status.problems |= _errors(asked)

    names = runtime.settings.database_names
    ask({postgres_server_name(name): partial(postgres, name) for name in names} | {"valkey": valkey})
    status.checkpoints = [held[partition] for partition in sorted(held)]
    if len(totals_by_database) == len(names):
        status.totals = combined([totals_by_database[name] for name in names])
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
