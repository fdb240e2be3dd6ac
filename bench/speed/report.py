"""Each part's figures as Markdown."""

from collections.abc import Callable
from typing import Any

from peers.report import markdown, table

Figures = dict[str, Any]


def limits(found: Figures) -> str:
    rates = [
        ("batched append", "append", "a bare producer", "bare_producer"),
        ("fold, one worker", "fold", "the bare loop", "bare_loop"),
        ("fold, two workers", "fold_two_workers", "the bare loop", "bare_loop"),
        ("rebuild, one process", "rebuild", "the bare loop", "bare_loop"),
        ("rebuild, two processes", "rebuild_two_jobs", "the bare loop", "bare_loop"),
    ]
    rows = [
        [work, f"{found[ours]:,.0f}/s", f"{limit}, {found[bare]:,.0f}/s", f"{found[ours] / found[bare]:.2f}"]
        for work, ours, limit, bare in rates
    ]
    times = [("`resume`, median", found["resume"]["median_ms"], "`recall`", found["recall"]["median_ms"])]
    write = found["freshness"]["at rest"]["acknowledged"]["median_ms"]
    for name, probed in found["freshness"].items():
        readable = probed["readable"]
        times += [
            (f"append until readable, {name}, {cut}", readable[f"{cut}_ms"], "one write at rest", write)
            for cut in ("median", "p95")
        ]
    rows += [
        [work, f"{ms:.1f} ms", f"{other}, {its:.1f} ms", f"{ms / its:.1f}"] for work, ms, other, its in times
    ]
    return table(["work", "treemem", "against", "ratio"], rows)


def many_spaces(sizes: list[Figures]) -> str:
    return _grown(
        [f"{size['events']:,} events in {size['spaces']:,} spaces" for size in sizes],
        {
            "fold, events/s": [size["fold"] for size in sizes],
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
    return _grown(
        [f"{size['nodes']:,} nodes" for size in sizes],
        {
            "fold, events/s": [size["fold"] for size in sizes],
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


def _medians(sizes: list[Figures], name: str) -> list[float]:
    return [size[name]["median_ms"] for size in sizes]


def _grown(sizes: list[str], measures: dict[str, list[float]]) -> str:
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
}
