"""Describes the machine that this process runs on."""

import os


def usable_cpu_count() -> int:
    """Returns how many CPUs this process may run on, which can be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
