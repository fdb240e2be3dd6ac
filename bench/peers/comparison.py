"""Measures the systems one after another, and gathers their figures."""

import os
import platform
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from peers import databases, launch
from peers.catalogue import COMPARED, CONTROL, EXTRACTING, SUBJECT, SYSTEMS
from peers.data import load
from peers.driver import Job
from peers.ratios import ratios
from treemem_core.settings import required

CONVERSATIONS, SAMPLE, WRITES = 2, 25, 100
_PAUSE_SECONDS = 0.05


def compare(
    data: Path | None = None,
    conversations: int = CONVERSATIONS,
    systems: Sequence[str] = COMPARED,
    sample: int = SAMPLE,
    writes: int = WRITES,
) -> dict[str, Any]:
    """Returns the figures of every system, and how treemem compares with the others.

    `data` is LoCoMo, or None for made-up conversations. A system that fails has only an `error`.
    """
    if unknown := [name for name in systems if name not in SYSTEMS]:
        raise ValueError(f"there is no system {unknown[0]!r}; choose from {', '.join(SYSTEMS)}")
    if min(conversations, sample, writes) < 1:
        raise ValueError("conversations, sample and writes must each be at least 1")
    loaded = load(data, conversations, sample)
    url = required(os.environ.get("TREEMEM_DATABASE_URL"), "TREEMEM_DATABASE_URL")
    postgres = databases.describe(url)
    job: Job = {"conversations": loaded, "writes": writes, "pause_seconds": _PAUSE_SECONDS}
    results = {}
    for name in systems:
        print(f"Measuring {name}", file=sys.stderr)
        started = time.monotonic()
        results[name] = launch.run(name, job, url) | {"wall_seconds": time.monotonic() - started}
    questions = [question for conversation in loaded for question in conversation["questions"]]
    return {
        "data": {
            "source": "LoCoMo" if data else "made-up",
            "conversations": len(loaded),
            "turns": sum(len(conversation["turns"]) for conversation in loaded),
            "questions": len(questions),
            "sample": sum(question["sampled"] for question in questions),
            "writes": writes,
            "pause_seconds": _PAUSE_SECONDS,
        },
        "machine": {"platform": platform.platform(), "cores": os.cpu_count(), "postgres": postgres},
        "systems": results,
        "ratios": ratios(results, [name for name in results if name not in (SUBJECT, EXTRACTING, CONTROL)]),
        "ratios_same_runtime": ratios(results, [CONTROL]),
    }
