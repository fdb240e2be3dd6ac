"""Measures recall, export, upkeep and `erase_all` in one space of a million nodes."""

import os
from pathlib import Path
from typing import Any

from speed import growth
from speed.rig import Rig, open_rig, percentiles_ms, timed
from speed.vectors import Vectors
from speed.workload import Workload
from treemem import Memory

EVENTS = 1_250_000
_QUERIES = 100
_PATIENCE_SECONDS = 3600


def measure(workload: Workload, scale: float) -> dict[str, Any]:
    """Fills a space, and returns its figures."""
    with open_rig() as rig:
        writes = growth.append(workload, int(EVENTS * scale), range(1))
        rig.drain(workers=2)
        Vectors(rig, workload).store(rig, writes)
        figures = measure_recall(rig, workload.queries[:_QUERIES])
        figures["megabytes"] |= {"the API, for an export": measure_export(rig)}
        figures["megabytes"] |= {"upkeep": measure_upkeep(rig)} | measure_erasure(rig)
    return figures


def measure_recall(rig: Rig, queries: list[str]) -> dict[str, Any]:
    """Returns the times, the quality and the memory of recall."""
    ((nodes,),) = rig.sql("SELECT count(*) FROM nodes WHERE layer <> 'branch'")
    with growth.serving(rig) as (memory, roles):
        figures = {"nodes": nodes, "first_recall_ms": growth.first_recall_ms(memory)}
        space = memory.space("user-0")
        figures["recall"] = percentiles_ms([timed(space.recall, query) for query in queries])
        space.settle()
        figures["of_exact_top_10"] = growth.share_of_exact_top_10(rig, space, queries)
        return figures | {"megabytes": {"the API, for recall": roles[0].megabytes}}


def measure_export(rig: Rig) -> float:
    """Returns the peak megabytes of an API that exports the space's history."""
    with (
        rig.role("api", "--port", "0") as api,
        Memory("user-0", url=api.ready()["url"], timeout=_PATIENCE_SECONDS) as memory,
        Path(os.devnull).open("wb") as nowhere,
    ):
        memory.export(nowhere, "history")
        return api.megabytes


def measure_upkeep(rig: Rig) -> float:
    """Returns the peak megabytes of upkeep, which finds the space far over its capacity."""
    # No turn is archived while it awaits extraction.
    rig.sql("UPDATE spaces SET extracted = json_build_object('facts', position)")
    return growth.run_upkeep(rig)[0]


def measure_erasure(rig: Rig) -> dict[str, float]:
    """Returns the peak megabytes of the fold and of upkeep, as they carry out an `erase_all`."""
    with Memory("user-0") as memory:
        memory.erase_all()
    upkeep, fold = growth.run_upkeep(rig)
    return {"the fold, for `erase_all`": fold, "upkeep, for `erase_all`": upkeep}
