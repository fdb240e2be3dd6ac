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
    rows.append(
        ["Postgres, without vectors and queues", f"{figures['bytes_per_event']:,.0f} bytes an event", "", ""]
    )
    return table(["work", "treemem", "against", "ratio"], rows)


def many_spaces(sizes: list[Figures]) -> str:
    """Returns the table for a growing number of spaces."""
    return _growth_table(
        [f"{size['events']:,} events in {size['spaces']:,} spaces" for size in sizes],
        {
            "the fold alone, events/s": [size["fold"] for size in sizes],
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


def huge_space(figures: Figures) -> str:
    """Returns the table for a space of a million nodes."""
    rows = [
        ["`recall`, median / p95 ms", "{median_ms:.0f} / {p95_ms:.0f}".format(**figures["recall"])],
        ["the first `recall`, ms", f"{figures['first_recall_ms']:,.0f}"],
        ["% of the exact top 10", f"{100 * figures['of_exact_top_10']:.1f}"],
        *([f"largest process of {role}, MB", f"{size:,.0f}"] for role, size in figures["megabytes"].items()),
    ]
    return table(["", f"{figures['nodes']:,} nodes"], rows)


def beside_baseline(today: Figures, old: Figures) -> str:
    """Returns the table that sets today's figures beside those of 0.1.0, whose fold did search's work too."""
    pairs: dict[str, tuple[float, ...]] = {}
    if "limits" in old:
        then, now = old["limits"], today["limits"]
        load = list(now["freshness"])[-1]
        pairs |= {
            "the fold alone, one worker, events/s": (then["fold"], now["tree"]),
            "until all is found by its words, events/s": (then["fold"], now["fold"]),
            "rebuild in one process, events/s": (then["rebuild"], now["rebuild"]),
            f"write until readable {load}, p95 ms": tuple(
                one["freshness"][load]["readable"]["p95_ms"] for one in (then, now)
            ),
        }
    if "many_spaces" in old:
        sizes = old["many_spaces"], today["many_spaces"]
        pairs["the fold's slowdown at ten times the events"] = tuple(
            small["fold"] / large["fold"] for small, large in sizes
        )
    if "one_space" in old:
        then, now = old["one_space"][-1], today["one_space"][-1]
        pairs |= {
            f"first `recall` in {now['nodes']:,} nodes, ms": (
                then["first_recall_ms"],
                now["first_recall_ms"],
            ),
            "`recall` there, median ms": (then["recall"]["median_ms"], now["recall"]["median_ms"]),
            "largest process of upkeep there, MB": (then["megabytes"]["upkeep"], now["megabytes"]["upkeep"]),
        }
    return _growth_table(["0.1.0", "today"], {name: list(pair) for name, pair in pairs.items()})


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
    """Returns a table of two values of each measure, with their ratio."""
    rows = [
        [name, *(f"{value:,.{int(value < 100)}f}" for value in (small, large)), f"{large / small:.2f}"]
        for name, (small, large) in measures.items()
    ]
    return table(["", *sizes, "ratio"], rows)


PARTS: dict[str, Callable[[Any], str]] = {
    "peers": markdown,
    "defaults": markdown,
    "limits": limits,
    "many_spaces": many_spaces,
    "one_space": one_space,
    "huge_space": huge_space,
    "watchers": watchers,
}
