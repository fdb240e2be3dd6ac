"""Formats the figures of each part of the benchmark as a Markdown table."""

from collections.abc import Callable
from typing import Any

from peers.report import markdown, table

Figures = dict[str, Any]


def limits(figures: Figures) -> str:
    """Returns the table that sets each of treemem's figures beside its baseline."""
    rates = [
        ("batched append", "append", "a bare producer", "bare_producer"),
        ("fold alone, one worker", "tree", "the bare loop", "bare_loop"),
        ("fold and search, one worker", "fold", "the bare loop", "bare_loop"),
        ("fold and search, two workers", "fold_two_workers", "the bare loop", "bare_loop"),
        ("rebuild, one process", "rebuild", "the bare loop", "bare_loop"),
        ("rebuild, two processes", "rebuild_two_jobs", "the bare loop", "bare_loop"),
    ]
    rows = [
        [
            work,
            f"{figures[key]:,.0f}/s",
            f"{baseline}, {figures[baseline_key]:,.0f}/s",
            f"{figures[key] / figures[baseline_key]:.2f}",
        ]
        for work, key, baseline, baseline_key in rates
    ]
    times = [("`resume`, median", figures["resume"]["median_ms"], "`recall`", figures["recall"]["median_ms"])]
    write = figures["freshness"]["at rest"]["acknowledged"]["median_ms"]
    for name, probed in figures["freshness"].items():
        readable = probed["readable"]
        times += [
            (
                f"append until readable, {name}, {percentile}",
                readable[f"{percentile}_ms"],
                "one write at rest",
                write,
            )
            for percentile in ("median", "p95")
        ]
    rows += [
        [work, f"{ms:.1f} ms", f"{other}, {baseline_ms:.1f} ms", f"{ms / baseline_ms:.1f}"]
        for work, ms, other, baseline_ms in times
    ]
    return table(["work", "treemem", "against", "ratio"], rows)


def many_spaces(sizes: list[Figures]) -> str:
    """Returns the table for a growing number of spaces."""
    return _growth_table(
        [f"{size['events']:,} events in {size['spaces']:,} spaces" for size in sizes],
        {
            "fold and search, events/s": [size["fold"] for size in sizes],
            "rebuild in two processes, events/s": [size["rebuild"] for size in sizes],
            "a space's first `recall`, ms": _medians(sizes, "first_recall"),
            "`recall`, ms": _medians(sizes, "recall"),
            "`resume`, ms": _medians(sizes, "resume"),
            "replay of one space, ms": _medians(sizes, "replay"),
            "idle, % of a core": [100 * size["idle_cores"] for size in sizes],
            **{
                f"largest {role} process, MB": [size["megabytes"][role] for size in sizes]
                for role in sizes[0]["megabytes"]
            },
        },
    )


def one_space(sizes: list[Figures]) -> str:
    """Returns the table for one growing space."""
    return _growth_table(
        [f"{size['nodes']:,} nodes" for size in sizes],
        {
            "fold and search, events/s": [size["fold"] for size in sizes],
            "`recall`, ms": _medians(sizes, "recall"),
            "`recall` just after a write, ms": _medians(sizes, "recall_after_a_write"),
            "the first `recall`, ms": [size["first_recall_ms"] for size in sizes],
            "% of the exact top 10": [100 * size["of_exact_top_10"] for size in sizes],
            **{
                f"largest {role} process, MB": [size["megabytes"][role] for size in sizes]
                for role in sizes[0]["megabytes"]
            },
        },
    )


def watchers(figures: Figures) -> str:
    """Returns the table of what watchers cost."""
    count = f"{figures['watchers']:,}"
    rows = [
        ["the API with no watcher, % of a core", f"{figures['cpu_without']:.1f}"],
        [f"the API with {count} idle watchers, % of a core", f"{figures['cpu_idle']:.1f}"],
    ]
    for name, label in (("one", "one watcher"), ("all", f"the last of {count} watchers")):
        delay = "{median_ms:.0f} / {p95_ms:.0f}".format(**figures[name])
        rows.append([f"from a write to {label}, median / p95 ms", delay])
    return table(["measure", "result"], rows)


def _medians(sizes: list[Figures], name: str) -> list[float]:
    return [size[name]["median_ms"] for size in sizes]


def _growth_table(sizes: list[str], measures: dict[str, list[float]]) -> str:
    """Returns a table of each measure at the small and the large size, with their ratio."""
    rows = [
        [name, *(f"{value:,.{int(value < 100)}f}" for value in (small, large)), f"{large / small:.2f}"]
        for name, (small, large) in measures.items()
    ]
    return table(["", *sizes, "ratio"], rows)


PARTS: dict[str, Callable[[Any], str]] = {
    "peers": markdown,
    "limits": limits,
    "many_spaces": many_spaces,
    "one_space": one_space,
    "watchers": watchers,
}
