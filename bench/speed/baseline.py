"""Runs the benchmark of release 0.1.0, so that today's figures can be set beside its on the same machine."""

import io
import json
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

COMMIT = "32a3159c1fffb7035241b40dbcdb647eb2e5d4a7"
PARTS = ("limits", "many_spaces", "one_space")
_REPOSITORY = Path(__file__).parents[2]


def measure(parts: list[str], data: Path | None, scale: float) -> dict[str, Any]:
    """Returns 0.1.0's figures for some of `PARTS`. It runs on a stack, and in an environment, of its own."""
    checkout = _REPOSITORY / ".venv" / "baseline"
    if not checkout.exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=_REPOSITORY, capture_output=True)
        if archive.returncode:
            sys.exit("the part `baseline` needs this repository's history; fetch it, or choose other --parts")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(checkout, filter="data")
    arguments = ["--parts", *parts, "--scale", str(scale), *(["--data", str(data.resolve())] if data else [])]
    command = ["make", "bench", f"PYTHON={sys.executable}", f"ARGS={shlex.join(arguments)}"]
    subprocess.run(command, cwd=checkout, stdout=subprocess.DEVNULL, check=True)
    return dict(json.loads((checkout / "bench/results/figures.json").read_text()))
