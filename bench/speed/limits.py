"""Compares treemem with what the machine can do at best, and its calls with one another."""

from itertools import cycle, islice
from statistics import median
from typing import Any

from speed import bare, freshness
from speed.rig import open_rig, percentiles_ms, timed
from speed.vectors import Vectors
from speed.workload import TASK, Workload
from treemem import Memory
from treemem_cli.supervisor import NICENESS

EVENTS = 100_000
SPACES = range(100)
PROBE_SECONDS = 20
_ROUNDS = 3
_READS = 300
_STORED_BYTES = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname !~ 'queue|vectors'"""


def measure(workload: Workload, scale: float, top_rate: float | None = None) -> dict[str, Any]:
    """Returns the figures for appends, the fold, a rebuild, reads, and the time until a write is readable.

    The last is measured under shares of `top_rate`, or else of the rate of one worker's fold and search.
    """
    events, seconds = int(EVENTS * scale), max(2.0, PROBE_SECONDS * scale)
    figures: dict[str, Any] = {"events": events, **_appends(workload, events // _ROUNDS)}
    with open_rig() as rig:
        writes = list(workload.writes(events, SPACES))
        with Memory("bench") as memory:
            workload.append(memory, writes)
        figures["bare_loop"] = median(bare.loop(rig) for _ in range(_ROUNDS))
        figures["fold_two_workers"], _ = rig.drain(workers=2)
        rig.empty_tables()
        figures["tree"], _ = rig.drain(tree_only=True)
        rig.empty_tables()
        figures["fold"], _ = rig.drain()
        figures["bytes_per_event"] = rig.sql(_STORED_BYTES)[0][0] / events
        Vectors(rig, workload).store(rig, writes)
        figures["rebuild"], _ = rig.rebuild(jobs=1)
        figures["rebuild_two_jobs"], _ = rig.rebuild(jobs=2)
        if rig.sql("SELECT 1 FROM embed_queue LIMIT 1"):
            raise RuntimeError("the rebuild did not reuse every vector")
        rig.sql("TRUNCATE extract_queue")
        with (
            rig.role("api", "--port", "0") as api,
            rig.worker("fold", "--no-projections"),  # this is how `treemem up` runs them
            rig.worker("search", niceness=NICENESS),
            rig.role("dispatcher", niceness=NICENESS),
            Memory("bench", url=api.ready()["url"], timeout=120) as memory,
        ):
            figures |= _reads(workload, memory)
            figures["freshness"] = {"at rest": freshness.probe(memory, seconds / 2)}
            for share in (0.1, 0.5):
                rate = share * (top_rate or figures["fold"])
                with freshness.background_load(workload, rate, seconds, SPACES):
                    figures["freshness"][f"at {rate:,.0f} events/s"] = freshness.probe(memory, seconds)
    return figures


def _appends(workload: Workload, count: int) -> dict[str, float]:
    """Returns the median append rates of a bare producer and of treemem, which run in alternate rounds."""
    bare_rates, treemem_rates = [], []
    with open_rig() as rig, Memory("bench") as memory:
        memory.remember("connected")
        for _ in range(_ROUNDS):
            writes = list(workload.writes(count, range(1000, 1100)))
            bare_rates.append(bare.producer(rig, workload, writes))
            treemem_rates.append(count / timed(workload.append, memory, writes))
    return {"bare_producer": median(bare_rates), "append": median(treemem_rates)}


def _reads(workload: Workload, memory: Memory) -> dict[str, dict[str, float]]:
    """Times `recall` and `resume` in ten spaces whose indexes are already loaded."""
    spaces = [memory.space(f"user-{number}") for number in SPACES[:10]]
    for space in spaces:
        space.recall(workload.queries[0])
    requests = list(islice(zip(cycle(spaces), cycle(workload.queries)), _READS))
    return {
        "recall": percentiles_ms([timed(space.recall, query) for space, query in requests]),
        "resume": percentiles_ms([timed(space.resume, TASK) for space, _ in requests]),
    }
