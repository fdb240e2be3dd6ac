"""Works out how many times faster treemem is than the fastest peer. Below 1, it is slower."""

from collections.abc import Callable
from typing import Any

from peers.catalogue import SUBJECT

Figures = dict[str, Any]


def _write_ms(figures: Figures) -> float:
    """Returns the median time of a write by the system's fastest route."""
    return min(route["median_ms"] for route in figures["write"].values())


_COSTS: dict[str, Callable[[Figures], float]] = {
    "ingest": lambda figures: 1 / figures["ingest"]["turns_per_second"],
    "search_median": lambda figures: figures["search"]["median_ms"],
    "search_p95": lambda figures: figures["search"]["p95_ms"],
}


def ratios(systems: dict[str, Figures], against: list[str]) -> dict[str, dict[str, Any]]:
    """Returns, for each kind of work, the fastest system in `against` and treemem's speed relative to it."""
    succeeded = {name: figures for name, figures in systems.items() if "error" not in figures}
    rivals = [name for name in against if name in succeeded]
    if SUBJECT not in succeeded or not rivals:
        return {}

    def lead(treemem: float, cost: Callable[[Figures], float]) -> dict[str, Any]:
        fastest = min(rivals, key=lambda name: cost(succeeded[name]))
        return {"peer": fastest, "times": cost(succeeded[fastest]) / treemem}

    treemem = succeeded[SUBJECT]
    writes = {
        f"write_{route}": lead(latency["median_ms"], _write_ms) for route, latency in treemem["write"].items()
    }
    return writes | {work: lead(cost(treemem), cost) for work, cost in _COSTS.items()}
