"""The same work at the usual size and at ten times that."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import httpx
import psutil

from speed.rig import Process, Rig, rig, spread, timed, until
from speed.vectors import Vectors
from speed.workload import TASK, Workload, Write
from treemem import Memory
from treemem_core.search import matrix
from treemem_core.store import search
from treemem_core.store.tables import space_id
from treemem_schemas.api.search import Recall
from treemem_schemas.fields import DEFAULT_TENANT
from treemem_services.recall.service import RecallService

EVENTS, SPACES, NODES = 100_000, 1000, 10_000
_SAMPLE, _QUERIES, _IDLE_SECONDS, _SCRAPE_SECONDS = 100, 200, 30, 15


def many_spaces(workload: Workload, scale: float) -> list[dict[str, Any]]:
    """A space has about 100 events at both sizes. The fold is timed on the last tenth, over all spaces."""
    events, spaces, found = int(EVENTS * scale), max(10, int(SPACES * scale)), []
    with rig() as own:
        vectors = Vectors(own, workload)
        for times in (1, 10):
            writes = _append(workload, 8 * events, range(spaces, 10 * spaces)) if times > 1 else []
            if writes:
                own.drain(workers=2)
            writes += _append(workload, events, range(times * spaces))
            fold, fold_megabytes = own.drain()
            vectors.store(own, writes)
            rebuild, rebuild_megabytes = own.rebuild(jobs=2)
            vectors.store(own, [])
            figures = {"events": times * events, "spaces": times * spaces, "fold": fold, "rebuild": rebuild}
            figures["megabytes"] = {
                "fold": fold_megabytes,
                "rebuild": rebuild_megabytes,
                "upkeep": _archive(own),
            }
            with _serving(own) as (memory, roles):
                figures |= _reads(
                    workload, memory, range(0, times * spaces, max(1, times * spaces // _SAMPLE))
                )
                figures["idle_cores"] = _idle(roles, max(2.0, _IDLE_SECONDS * scale))
            found.append(figures)
    return found


def one_space(workload: Workload, scale: float) -> list[dict[str, Any]]:
    """One write in five replaces a node, so it takes a quarter more events than there are to be nodes."""
    events, found = int(1.25 * NODES * scale), []
    queries = workload.queries[: max(20, int(_QUERIES * scale))]
    with rig() as own:
        vectors = Vectors(own, workload)
        for earlier in (0, 8 * events):
            writes = _append(workload, earlier, range(1))
            if writes:
                own.drain()
            writes += _append(workload, events, range(1))
            fold, _ = own.drain()
            vectors.store(own, writes)
            ((nodes,),) = own.sql("SELECT count(*) FROM nodes WHERE layer <> 'branch'")
            with _serving(own) as (memory, roles):
                memory.space("empty").remember("The model is loaded").wait()
                memory.space("empty").recall("model")
                space = memory.space("user-0")
                figures = {
                    "nodes": nodes,
                    "fold": fold,
                    "first_recall_ms": 1000 * timed(space.recall, "first"),
                }
                figures["recall"] = spread([timed(space.recall, query) for query in queries])
                space.settle()
                figures["of_exact_top_10"] = _agreement(own, space, queries)
                after = [
                    space.observe(query, "new", extract=False).wait() and timed(space.recall, query)
                    for query in queries[:50]
                ]
                figures["recall_after_a_write"] = spread(after)
                workers = {"API": roles[0].megabytes, "fold and embed": roles[1].megabytes}
            figures["megabytes"] = workers | {"upkeep": _archive(own)}
            found.append(figures)
    return found


def _append(workload: Workload, count: int, spaces: range) -> list[Write]:
    writes = list(workload.writes(count, spaces))
    with Memory("bench") as memory:
        workload.append(memory, writes)
    return writes


@contextmanager
def _serving(own: Rig) -> Iterator[tuple[Memory, list[Process]]]:
    with (
        own.role("api", "--port", "0") as api,
        own.role("worker", "--queues", "fold,embed,extract", "--port", "0") as worker,
        own.role("dispatcher") as dispatcher,
        Memory("bench", url=api.ready()["url"], timeout=120) as memory,
    ):
        busy = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()"
        until(lambda: not own.sql(busy), 300, "Postgres's own work")
        yield memory, [api, worker, dispatcher]


def _archive(own: Rig) -> float:
    """Lets upkeep run once on every partition, and returns its worker's megabytes."""
    ends = own.ends()
    own.sql("UPDATE archives SET ran_at = now() - interval '1 day'")
    with own.worker("upkeep") as worker, own.worker("fold"), own.role("dispatcher"):
        due = "SELECT 1 FROM archives WHERE ran_at < now() - interval '12 hours'"
        until(lambda: not own.sql(due), 60 + sum(ends) / 200, "upkeep")
    if (done := own.sql("SELECT sum(archived_to) FROM archives")[0][0]) < sum(ends):
        raise RuntimeError(f"upkeep archived {done} of {sum(ends)} events: {worker.said[-1]}")
    return worker.megabytes


def _reads(workload: Workload, memory: Memory, sample: range) -> dict[str, Any]:
    spaces = [memory.space(f"user-{number}") for number in sample]
    memory.space("user-1").recall("The model is loaded")
    asked = list(zip(spaces * 3, workload.queries, strict=False))
    recalls = [timed(space.recall, query) for space, query in asked]
    return {
        "first_recall": spread(recalls[: len(spaces)]),
        "recall": spread(recalls[len(spaces) :]),
        "resume": spread([timed(space.resume, TASK) for space, _ in asked]),
        "replay": spread([timed(space.digest, as_of="2999-01-01") for space in spaces]),
    }


def _idle(roles: list[Process], seconds: float) -> float:
    """The cores that the roles and Postgres use while nothing is written, and Prometheus scrapes."""

    def used() -> float:
        postgres = [one for one in psutil.process_iter(["name"]) if one.info["name"] == "postgres"]
        return sum(sum(one.cpu_times()[:4]) for one in [*postgres, *(p for r in roles for p in r.family())])

    time.sleep(5)
    before, started = used(), time.monotonic()
    while (left := started + seconds - time.monotonic()) > 0:
        httpx.get(f"{roles[0].ready()['url']}/metrics", timeout=60).raise_for_status()
        time.sleep(min(left, _SCRAPE_SECONDS))
    return (used() - before) / (time.monotonic() - started)


def _agreement(own: Rig, space: Memory, queries: list[str]) -> float:
    """The share of the top 10 of a scan of unquantised vectors that `recall` returns."""
    with own.runtime.database.read() as connection:
        seen = {"user-0": search.version(connection, space_id(DEFAULT_TENANT, "user-0"))}
    finder, shared, total = RecallService(own.runtime), 0, 0
    with mock.patch.object(matrix, "QUANTISED_FROM_ROWS", 2**62):
        for query in queries:
            exact = finder.recall(
                finder.begin(DEFAULT_TENANT, Recall(space="user-0", query=query)), seen
            ).items
            shared += len({hit.id for hit in exact} & {hit.id for hit in space.recall(query, touch=False)})
            total += len(exact)
    return shared / total
