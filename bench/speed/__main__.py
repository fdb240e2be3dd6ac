"""Measures treemem against its peers, its first release and the machine's limits, and as it grows.

It starts a local stack of its own, and deletes it afterwards. docs/performance.md has the method.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from peers.catalogue import EXTRACTING
from peers.comparison import compare
from speed import baseline, growth, huge_space, limits, plots, report, watchers
from speed.rig import COMMAND
from speed.workload import Workload

PARTS: dict[str, Callable[[Path | None, float, dict[str, Any]], Any]] = {
    "limits": lambda data, scale, old: limits.measure(
        Workload(data), scale, old.get("limits", {}).get("fold")
    ),
    "peers": lambda data, *_: compare(data),  # after the limits, so that Kafka's JVM has warmed up
    "many_spaces": lambda data, scale, _: growth.many_spaces(Workload(data), scale),
    "one_space": lambda data, scale, _: growth.one_space(Workload(data), scale),
    "huge_space": lambda data, scale, _: huge_space.measure(Workload(data), scale),
    "watchers": lambda _, scale, __: watchers.measure(scale),
    "defaults": lambda data, *_: compare(data, systems=[EXTRACTING]),
}
"""Each takes the data, the scale, and the figures of release 0.1.0 if those were measured."""
_PEERS_SETTINGS = {"TREEMEM_EMBEDDER": "Xenova/all-MiniLM-L6-v2", "TREEMEM_EXTRACT_BY": "rules"}
"""Every part but `defaults` runs the one embedding model that the peers and release 0.1.0 run."""


@contextmanager
def local_stack(settings: dict[str, str]) -> Iterator[None]:
    """Runs a temporary stack with only these settings, and points this process's environment at it."""
    for name in [name for name in os.environ if name.startswith("TREEMEM_") and name != "TREEMEM_CACHE_DIR"]:
        del os.environ[name]
    os.environ.update(settings)
    with TemporaryDirectory() as parent:
        dir_option = ["--dir", f"{parent}/stack"]
        try:
            subprocess.run([*COMMAND, "up", "--detach", *dir_option], stdout=subprocess.DEVNULL, check=True)
            exports = shlex.split(subprocess.check_output([*COMMAND, "env", *dir_option], text=True))
            os.environ.update(word.split("=", 1) for word in exports if "=" in word)
            yield
        finally:
            subprocess.run([*COMMAND, "down", "--wipe", *dir_option], stdout=subprocess.DEVNULL, check=False)


def main() -> int:
    """Runs the chosen parts, and prints and saves their figures. Returns 1 if a compared system failed."""
    parser = ArgumentParser("make bench", description=__doc__)
    parser.add_argument("--data", type=Path, help="LoCoMo, as a file or a folder; without it, made-up text")
    parser.add_argument("--parts", nargs="+", choices=["baseline", *PARTS], default=["baseline", *PARTS])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies all sizes but the peers' (1)")
    parser.add_argument(
        "--out", type=Path, default=Path("bench/results"), help="the folder for the figures and the plot"
    )
    arguments = parser.parse_args()
    if arguments.data and not arguments.data.exists():
        parser.error(f"there is no {arguments.data}")
    if not 0.01 <= arguments.scale <= 100:
        parser.error("--scale must be from 0.01 to 100")
    arguments.out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    figures: dict[str, Any] = {}
    parts = [part for part in arguments.parts if part != "baseline"]
    if "baseline" in arguments.parts:
        if not (compared := [part for part in parts if part in baseline.PARTS]):
            parser.error(f"the part baseline needs one of these beside it: {', '.join(baseline.PARTS)}")
        figures["baseline"] = baseline.measure(compared, arguments.data, arguments.scale)
    for uses_defaults, parts_of_stack in groupby(parts, lambda part: part == "defaults"):
        with local_stack({} if uses_defaults else _PEERS_SETTINGS):
            for part in parts_of_stack:
                print(f"Measuring: {part}", file=sys.stderr)
                figures[part] = PARTS[part](arguments.data, arguments.scale, figures.get("baseline", {}))
                (arguments.out / "figures.json").write_text(json.dumps(figures, indent=2))
                print(report.PARTS[part](figures[part]), end="\n\n", flush=True)
    if "baseline" in figures:
        print(report.beside_baseline(figures, figures["baseline"]), end="\n\n")
    if figures.keys() >= {"many_spaces", "one_space"}:
        plots.growth(figures["many_spaces"], figures["one_space"], arguments.out / "growth.png")
    print(f"The figures are in {arguments.out}.", file=sys.stderr)
    compared_systems = [figures[part]["systems"] for part in ("peers", "defaults") if part in figures]
    return int(any("error" in system for systems in compared_systems for system in systems.values()))


if __name__ == "__main__":
    sys.exit(main())
