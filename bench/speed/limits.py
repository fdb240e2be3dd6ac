"""treemem against the machine's limits, and against its own other calls."""

from itertools import cycle, islice
from statistics import median
from typing import Any

from speed import bare, freshness
from speed.rig import rig, spread, timed
from speed.vectors import Vectors
from speed.workload import TASK, Workload
from treemem import Memory

EVENTS, SPACES, PROBE_SECONDS = 100_000, range(100), 20
_ROUNDS, _READS = 3, 300


def measure(workload: Workload, scale: float) -> dict[str, Any]:
    events, seconds = int(EVENTS * scale), max(2.0, PROBE_SECONDS * scale)
    found: dict[str, Any] = {"events": events, **_appends(workload, events // _ROUNDS)}
    with rig() as own:
        writes = list(workload.writes(events, SPACES))
        with Memory("bench") as memory:
            workload.append(memory, writes)
        found["bare_loop"] = median(bare.loop(own) for _ in range(_ROUNDS))
        found["fold_two_workers"], _ = own.drain(workers=2)
        own.empty()
        found["fold"], _ = own.drain()
        Vectors(own, workload).store(own, writes)
        found["rebuild"], _ = own.rebuild(jobs=1)
        found["rebuild_two_jobs"], _ = own.rebuild(jobs=2)
        if own.sql("SELECT 1 FROM embed_queue LIMIT 1"):
            raise RuntimeError("the rebuild did not reuse every vector")
        own.sql("TRUNCATE extract_queue")
        with (
            own.role("api", "--port", "0") as api,
            own.worker("fold"),
            own.role("dispatcher"),
            Memory("bench", url=api.ready()["url"], timeout=120) as memory,
        ):
            found |= _reads(workload, memory)
            found["freshness"] = {"at rest": freshness.probe(memory, seconds / 2)}
            for share in (0.1, 0.5):
                with freshness.load(workload, rate := share * found["fold"], seconds, SPACES):
                    found["freshness"][f"at {rate:,.0f} events/s"] = freshness.probe(memory, seconds)
    return found


def _appends(workload: Workload, count: int) -> dict[str, float]:
    """The two take turns, and each has its median round."""
    theirs, ours = [], []
    with rig() as own, Memory("bench") as memory:
        memory.remember("connected")
        for _ in range(_ROUNDS):
            writes = list(workload.writes(count, range(1000, 1100)))
            theirs.append(bare.producer(own, workload, writes))
            ours.append(count / timed(workload.append, memory, writes))
    return {"bare_producer": median(theirs), "append": median(ours)}


def _reads(workload: Workload, memory: Memory) -> dict[str, dict[str, float]]:
    spaces = [memory.space(f"user-{number}") for number in SPACES[:10]]
    for space in spaces:
        space.recall(workload.queries[0])
    asked = list(islice(zip(cycle(spaces), cycle(workload.queries)), _READS))
    return {
        "recall": spread([timed(space.recall, query) for space, query in asked]),
        "resume": spread([timed(space.resume, TASK) for space, _ in asked]),
    }
