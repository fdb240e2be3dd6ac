"""Runs one system in a process of its own, and leaves nothing of it behind."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

import treemem_core
import treemem_schemas
from peers.catalogue import CONTROL, SYSTEMS
from peers.databases import scratch_database
from peers.driver import Job
from peers.environments import python_for
from treemem import TreememError

_TIMEOUT_SECONDS = 3600
_LAST_LINES = 12
_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "LANGSMITH_TRACING": "false"}


def run(name: str, job: Job, url: str) -> dict[str, Any]:
    """Returns a system's figures, or the `error` that stopped it."""
    requirements = SYSTEMS[name].requirements
    try:
        python = python_for(requirements) if requirements else Path(sys.executable)
        with (
            scratch_database(url) if requirements else nullcontext(url) as database,
            TemporaryDirectory(prefix="treemem-peers-") as folder,
        ):
            return _run_child(python, name, job, database, Path(folder))
    except (TreememError, OSError, psycopg.Error, subprocess.TimeoutExpired) as error:
        return {"error": re.sub(r"://[^\s/@]+@", "://", str(error))}  # a URL may hold a password


def _environment(name: str, database: str) -> dict[str, str]:
    """Returns the environment of a system's process. A peer sees none of treemem's settings."""
    paths = [Path(__file__).parents[1]]
    if name == CONTROL:
        paths += [Path(package.__file__).parents[1] for package in (treemem_core, treemem_schemas)]
    variables = os.environ | {"PEERS_DATABASE_URL": database}
    if SYSTEMS[name].requirements:
        hidden_prefixes = ("TREEMEM_", "HINDSIGHT_", "PYTHON")
        variables = {key: value for key, value in variables.items() if not key.startswith(hidden_prefixes)}
        variables["PYTHONNOUSERSITE"] = "1"
    else:
        paths += map(Path, sys.path)
    return variables | _QUIET | {"PYTHONPATH": os.pathsep.join(str(path.resolve()) for path in paths)}


def _run_child(python: Path, name: str, job: Job, database: str, folder: Path) -> dict[str, Any]:
    """Runs `peers.child` in `folder`, kills whatever it leaves running, and returns its figures."""
    (folder / "job.json").write_text(json.dumps(job))
    with (folder / "log").open("wb") as log:
        child = subprocess.Popen(
            [python, "-m", "peers.child", name, "job.json", "result.json"],
            cwd=folder,
            env=_environment(name, database),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    try:
        code = child.wait(_TIMEOUT_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    if not (folder / "result.json").exists():
        last_lines = (folder / "log").read_text(errors="replace").strip().splitlines()[-_LAST_LINES:]
        raise ChildProcessError("\n".join([f"exit status {code}", *last_lines]))
    return json.loads((folder / "result.json").read_bytes())
