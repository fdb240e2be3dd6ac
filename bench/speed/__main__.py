"""Measures treemem against its peers, against the machine's limits, and as it grows.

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
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from peers.comparison import compare
from speed import growth, limits, plots, report
from speed.rig import COMMAND
from speed.workload import Workload

PARTS: dict[str, Callable[[Path | None, float], Any]] = {
    "limits": lambda data, scale: limits.measure(Workload(data), scale),
    "peers": lambda data, _: compare(data),  # after the limits, so that Kafka's JVM has warmed up
    "many_spaces": lambda data, scale: growth.many_spaces(Workload(data), scale),
    "one_space": lambda data, scale: growth.one_space(Workload(data), scale),
}


@contextmanager
def local_stack() -> Iterator[None]:
    """With the default settings, whatever the shell has set."""
    for name in [name for name in os.environ if name.startswith("TREEMEM_") and name != "TREEMEM_CACHE_DIR"]:
        del os.environ[name]
    with TemporaryDirectory() as parent:
        where = ["--dir", f"{parent}/stack"]
        try:
            subprocess.run([*COMMAND, "up", "--detach", *where], stdout=subprocess.DEVNULL, check=True)
            exports = shlex.split(subprocess.check_output([*COMMAND, "env", *where], text=True))
            os.environ.update(word.split("=", 1) for word in exports if "=" in word)
            yield
        finally:
            subprocess.run([*COMMAND, "down", "--wipe", *where], stdout=subprocess.DEVNULL, check=False)


def main() -> int:
    parser = ArgumentParser("make bench", description=__doc__)
    parser.add_argument("--data", type=Path, help="LoCoMo, as a file or a folder; without it, made-up text")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--scale", type=float, default=1.0, help="of all sizes but the peers', from 0.01 (1)")
    parser.add_argument(
        "--out", type=Path, default=Path("bench/results"), help="for the figures and the plot"
    )
    given = parser.parse_args()
    if given.data and not given.data.exists():
        parser.error(f"there is no {given.data}")
    if not 0.01 <= given.scale <= 100:
        parser.error("--scale must be from 0.01 to 100")
    given.out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    found: dict[str, Any] = {}
    with local_stack():
        for part in given.parts:
            print(f"Measuring: {part}", file=sys.stderr)
            found[part] = PARTS[part](given.data, given.scale)
            (given.out / "figures.json").write_text(json.dumps(found, indent=2))
            print(report.PARTS[part](found[part]), end="\n\n", flush=True)
    if found.keys() >= {"many_spaces", "one_space"}:
        plots.growth(found["many_spaces"], found["one_space"], given.out / "growth.png")
    print(f"The figures are in {given.out}.", file=sys.stderr)
    return int(any("error" in system for system in found.get("peers", {}).get("systems", {}).values()))


if __name__ == "__main__":
    sys.exit(main())
