"""Starts or joins the embedded stack. It runs in processes of its own, because programs may share it."""

import os
import subprocess
import sys
import warnings

import orjson

from treemem_schemas.errors import Unavailable
from treemem_schemas.fields import DEFAULT_TENANT


def ensure_stack(folder: str | os.PathLike[str] | None) -> dict[str, str]:
    """Starts the stack in `folder` unless it is running, and returns a client's arguments for reaching it."""
    dir_option = [] if folder is None else ["--dir", os.fspath(folder)]
    env = _run_command("env", "--json", *dir_option, check=False)
    if env.returncode:
        _run_command("up", "--embedded", "--detach", *dir_option)
        env = _run_command("env", "--json", *dir_option)
    for line in env.stderr.splitlines():
        if line.startswith("Warning: "):  # such as that an older release is still running the stack
            warnings.warn(line.removeprefix("Warning: "), stacklevel=3)
    variables = orjson.loads(env.stdout)
    url, token = variables["TREEMEM_URL"], variables["TREEMEM_TOKEN"]
    return {"url": url, "token": token, "kafka": "", "tenant": DEFAULT_TENANT}


def _run_command(*arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Runs the `treemem` command. With `check`, a failure raises `Unavailable` with its last line."""
    command = [sys.executable, "-P", "-m", "treemem_cli", *arguments]
    process = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if check and process.returncode:
        cause = process.stderr.strip().rpartition("\n")[2].removeprefix("treemem: ")
        raise Unavailable(f"cannot start the embedded stack: {cause}")
    return process
