"""How many times faster treemem is than the fastest of some others. Below 1, it is slower."""

from collections.abc import Callable
from typing import Any

from peers.catalogue import SUBJECT

Figures = dict[str, Any]


def _write(figures: Figures) -> float:
    return min(route["median_ms"] for route in figures["write"].values())


_COSTS: dict[str, Callable[[Figures], float]] = {
    "ingest": lambda figures: 1 / figures["ingest"]["turns_per_second"],
    "search_median": lambda figures: figures["search"]["median_ms"],
    "search_p95": lambda figures: figures["search"]["p95_ms"],
}


def ratios(systems: dict[str, Figures], against: list[str]) -> dict[str, dict[str, Any]]:
    ran = {name: figures for name, figures in systems.items() if "error" not in figures}
    rivals = [name for name in against if name in ran]
    if SUBJECT not in ran or not rivals:
        return {}

    def lead(own: float, cost: Callable[[Figures], float]) -> dict[str, Any]:
        fastest = min(rivals, key=lambda name: cost(ran[name]))
        return {"peer": fastest, "times": cost(ran[fastest]) / own}

    own = ran[SUBJECT]
    writes = {f"write_{route}": lead(took["median_ms"], _write) for route, took in own["write"].items()}
    return writes | {work: lead(cost(own), cost) for work, cost in _COSTS.items()}
