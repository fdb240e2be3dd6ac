"""Formats a comparison as Markdown."""

from textwrap import indent
from typing import Any

from peers.catalogue import CONTROL

_WORK = {
    "write_kafka": "one write, straight to Kafka",
    "write_api": "one write, through the API",
    "ingest": "batch ingest",
    "search_median": "search, median",
    "search_p95": "search, p95",
}


def markdown(result: dict[str, Any]) -> str:
    """Returns the whole report: the data, each system's figures, the ratios, and any failures."""
    data, systems = result["data"], result["systems"]
    header = ["system", "write, median / p95 ms", "ingest, turns/s", "search, median / p95 ms"]
    header += [f"evidence in top 10, all {data['questions']}", f"sample of {data['sample']}"]
    parts = [
        f"Data: {data['source']} conversations ({data['conversations']}), {data['turns']} turns, "
        f"{data['questions']} questions. {data['writes']} single writes, "
        f"each followed by a pause of {data['pause_seconds'] * 1000:.0f} ms.",
        table(header, [[name, *_cells(figures)] for name, figures in systems.items()]),
    ]
    leads = {"the fastest peer": result["ratios"], CONTROL: result["ratios_same_runtime"]}
    if leads := {baseline: ratios for baseline, ratios in leads.items() if ratios}:
        rows = [
            [title, *(_lead(ratios[work], baseline) for baseline, ratios in leads.items())]
            for work, title in _WORK.items()
            if all(work in ratios for ratios in leads.values())
        ]
        parts.append(table(["treemem's speed", *(f"against {baseline}" for baseline in leads)], rows))
    parts += [
        f"{name} failed:\n\n{indent(figures['error'], '    ')}"
        for name, figures in systems.items()
        if "error" in figures
    ]
    return "\n\n".join(parts)


def _cells(figures: dict[str, Any]) -> list[str]:
    """Returns one system's row of the main table."""
    if "error" in figures:
        return ["failed", "", "", "", ""]
    return [
        ", ".join(f"{_latency(latency)} ({route})" for route, latency in figures["write"].items()),
        f"{figures['ingest']['turns_per_second']:.0f}",
        _latency(figures["search"]),
        *("not run" if share is None else f"{share:.3f}" for share in figures["quality"].values()),
    ]


def _latency(latency: dict[str, float]) -> str:
    return f"{latency['median_ms']:.1f} / {latency['p95_ms']:.1f}"


def _lead(ratio: dict[str, Any], baseline: str) -> str:
    return f"{ratio['times']:.2f}×" + ("" if ratio["peer"] == baseline else f" ({ratio['peer']})")


def table(header: list[str], rows: list[list[str]]) -> str:
    """Returns a Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
