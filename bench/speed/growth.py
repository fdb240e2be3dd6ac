"""Measures how speed and memory change when there is ten times as much data."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import httpx
import psutil

from speed.rig import Rig, RoleProcess, open_rig, percentiles_ms, timed, wait_until
from speed.vectors import Vectors
from speed.workload import TASK, Workload, Write
from treemem import Memory
from treemem_core.runtime import Runtime
from treemem_core.search import matrix
from treemem_core.search.cached_index import CachedIndex
from treemem_core.store import search
from treemem_core.store.search_blocks import DUE_PASSAGES
from treemem_core.store.tables import space_id
from treemem_schemas.api.search import Recall
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_services.recall.service import RecallService

EVENTS = 100_000
SPACES = 1000
NODES = 10_000
_SAMPLED_SPACES = 100
_QUERIES = 200
_IDLE_SECONDS = 30
_SCRAPE_SECONDS = 15


def many_spaces(workload: Workload, scale: float) -> list[dict[str, Any]]:
    """Returns the figures for many spaces, and for ten times as many.

    A space has about 100 events at both sizes. The fold is timed on the last tenth, over all spaces.
    Consolidation is off, since it would take longer than all the rest. `one_space` includes it.
    """
    events, spaces, results = int(EVENTS * scale), max(10, int(SPACES * scale)), []
    with open_rig() as rig:
        vectors = Vectors(rig, workload)
        with serving(rig) as (memory, _):
            memory.set_policy(tenant_wide=True, consolidate=False)
        for factor in (1, 10):
            writes = append(workload, 8 * events, range(spaces, 10 * spaces)) if factor > 1 else []
            if writes:
                rig.drain(workers=2)
            writes += append(workload, events, range(factor * spaces))
            fold, fold_megabytes = rig.drain(tree_only=True)
            rig.drain(workers=2)
            vectors.store(rig, writes)
            rebuild, rebuild_megabytes = rig.rebuild(jobs=2)
            vectors.store(rig, [])
            figures = {"events": factor * events, "spaces": factor * spaces, "fold": fold, "rebuild": rebuild}
            figures["megabytes"] = {
                "fold": fold_megabytes,
                "rebuild": rebuild_megabytes,
                "upkeep": run_upkeep(rig)[0],
            }
            with serving(rig) as (memory, roles):
                figures |= _reads(
                    workload, memory, range(0, factor * spaces, max(1, factor * spaces // _SAMPLED_SPACES))
                )
                figures["idle_cores"] = _idle_cores(roles, max(2.0, _IDLE_SECONDS * scale))
            results.append(figures)
    return results


def one_space(workload: Workload, scale: float) -> list[dict[str, Any]]:
    """Returns the figures for one large space, and for one with ten times the nodes.

    One write in five replaces a node, so there are a quarter more events than nodes.
    """
    events, results = int(1.25 * NODES * scale), []
    queries = workload.queries[: max(20, int(_QUERIES * scale))]
    with open_rig() as rig:
        vectors = Vectors(rig, workload)
        for earlier in (0, 8 * events):
            writes = append(workload, earlier, range(1))
            if writes:
                rig.drain()
            writes += append(workload, events, range(1))
            fold, _ = rig.drain()
            vectors.store(rig, writes)
            ((nodes,),) = rig.sql("SELECT count(*) FROM nodes WHERE layer <> 'branch'")
            with serving(rig) as (memory, roles):
                figures = {"nodes": nodes, "fold": fold, "first_recall_ms": first_recall_ms(memory)}
                space = memory.space("user-0")
                figures["recall"] = percentiles_ms([timed(space.recall, query) for query in queries])
                space.settle()
                figures["of_exact_top_10"] = share_of_exact_top_10(rig, space, queries)
                after = [
                    space.observe(query, "new", extract=False).wait() and timed(space.recall, query)
                    for query in queries[:50]
                ]
                figures["recall_after_a_write"] = percentiles_ms(after)
                workers = {"API": roles[0].megabytes, "fold and embed": roles[1].megabytes}
            figures["megabytes"] = workers | {"upkeep": run_upkeep(rig)[0]}
            results.append(figures)
    return results


def append(workload: Workload, count: int, spaces: range) -> list[Write]:
    """Appends `count` new writes to the log, and returns them."""
    writes = list(workload.writes(count, spaces))
    with Memory("bench") as memory:
        workload.append(memory, writes)
    return writes


@contextmanager
def serving(rig: Rig) -> Iterator[tuple[Memory, list[RoleProcess]]]:
    """Runs the API, a worker and the dispatcher. Yields a client and those roles once Postgres is idle."""
    with (
        rig.role("api", "--port", "0") as api,
        rig.role("worker", "--queues", "fold,embed,extract", "--port", "0") as worker,
        rig.role("dispatcher") as dispatcher,
        Memory("bench", url=api.ready()["url"], timeout=120) as memory,
    ):
        unpacked = f"SELECT 1 FROM pack_queue WHERE passages >= {DUE_PASSAGES}"
        wait_until(lambda: not rig.sql(unpacked), 900, "packing")
        busy = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()"
        wait_until(lambda: not rig.sql(busy), 300, "Postgres's own work")
        yield memory, [api, worker, dispatcher]


def first_recall_ms(memory: Memory) -> float:
    """Times an API's first recall of the large space, once it has loaded its model."""
    memory.space("empty").remember("The model is loaded").wait()
    memory.space("empty").recall("model")
    return 1000 * timed(memory.space("user-0").recall, "first")


def run_upkeep(rig: Rig) -> tuple[float, float]:
    """Lets upkeep run once on every partition, and returns the peak megabytes of it and of the fold."""
    ends = rig.end_offsets()
    with rig.worker("upkeep") as worker, rig.worker("fold") as fold, rig.role("dispatcher"):
        wait_until(lambda: rig.folded() >= sum(ends), 60 + sum(ends) / 200, "the fold")
        rig.sql("UPDATE archives SET ran_at = now() - interval '1 day'")
        due = "SELECT 1 FROM archives WHERE ran_at < now() - interval '12 hours'"
        wait_until(lambda: not rig.sql(due), 600 + sum(ends) / 200, "upkeep")
    if (done := rig.sql("SELECT sum(archived_to) FROM archives")[0][0]) < sum(ends):
        raise RuntimeError(f"upkeep archived {done} of {sum(ends)} events: {worker.log_lines[-1]}")
    return worker.megabytes, fold.megabytes


def _reads(workload: Workload, memory: Memory, sample: range) -> dict[str, Any]:
    """Times `recall`, `resume` and a replay in a sample of the spaces."""
    spaces = [memory.space(f"user-{number}") for number in sample]
    memory.space("user-1").recall("The model is loaded")
    requests = list(zip(spaces * 3, workload.queries, strict=False))
    recalls = [timed(space.recall, query) for space, query in requests]
    return {
        "first_recall": percentiles_ms(recalls[: len(spaces)]),
        "recall": percentiles_ms(recalls[len(spaces) :]),
        "resume": percentiles_ms([timed(space.resume, TASK) for space, _ in requests]),
        "replay": percentiles_ms([timed(space.digest, as_of="2999-01-01") for space in spaces]),
    }


def _idle_cores(roles: list[RoleProcess], seconds: float) -> float:
    """Returns the CPU cores that the roles and Postgres use while nothing but Prometheus calls them."""

    def cpu_seconds() -> float:
        postgres = [
            process for process in psutil.process_iter(["name"]) if process.info["name"] == "postgres"
        ]
        return sum(
            sum(process.cpu_times()[:4])
            for process in [*postgres, *(p for r in roles for p in r.process_tree())]
        )

    time.sleep(5)
    before, started = cpu_seconds(), time.monotonic()
    while (remaining := started + seconds - time.monotonic()) > 0:
        httpx.get(f"{roles[0].ready()['url']}/metrics", timeout=60).raise_for_status()
        time.sleep(min(remaining, _SCRAPE_SECONDS))
    return (cpu_seconds() - before) / (time.monotonic() - started)


def share_of_exact_top_10(rig: Rig, space: Memory, queries: list[str]) -> float:
    """Returns how much `recall` finds of the top 10 by all passages and unquantised vectors."""
    with rig.runtime.database.read() as connection:
        seen = {"user-0": search.version(connection, space_id(DEFAULT_TENANT, "user-0"))}
    shared, total = 0, 0
    with (
        mock.patch.dict(os.environ, TREEMEM_INDEX_MEGABYTES="100000"),
        mock.patch.object(matrix, "QUANTISED_FROM_ROWS", 2**62),
        mock.patch.object(CachedIndex, "_packed_capacity", return_value=0),
        Runtime() as runtime,
    ):
        service = RecallService(runtime)
        for query in queries:
            exact = service.recall(
                service.begin(DEFAULT_TENANT, Recall(space="user-0", query=query)), seen
            ).items
            shared += len({hit.id for hit in exact} & {hit.id for hit in space.recall(query, touch=False)})
            total += len(exact)
    return shared / total
