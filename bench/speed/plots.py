"""Draws the figures of `growth` as a picture."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def growth(many_spaces: list[dict[str, Any]], one_space: list[dict[str, Any]], file: Path) -> None:
    """Saves a grid of plots: throughput, latency and memory, for many spaces and for one space."""
    figure = Figure(figsize=(12, 6), layout="constrained")
    rows = [
        (many_spaces, [f"{size['events']:,} events\n{size['spaces']:,} spaces" for size in many_spaces]),
        (one_space, [f"{size['nodes']:,} nodes\nin one space" for size in one_space]),
    ]
    for panels, (sizes, labels) in zip(figure.subplots(2, 3), rows, strict=True):
        first = sizes[0]
        timed_calls = [
            name for name, value in first.items() if isinstance(value, dict) and "median_ms" in value
        ]
        series = {
            "events a second": {n: [size[n] for size in sizes] for n in ("fold", "rebuild") if n in first},
            "median, ms": {name: [size[name]["median_ms"] for size in sizes] for name in timed_calls},
            "largest process, MB": {n: [size["megabytes"][n] for size in sizes] for n in first["megabytes"]},
        }
        for axes, (title, lines) in zip(panels, series.items(), strict=True):
            for name, values in lines.items():
                axes.plot(labels, values, "o-", label=name.replace("_", " "))
            axes.set(title=title, xlim=(-0.25, 1.25), ylim=(0, 1.2 * max(map(max, lines.values()))))
            axes.legend(frameon=False, loc="lower center", ncols=2)
    figure.savefig(file, dpi=90)
