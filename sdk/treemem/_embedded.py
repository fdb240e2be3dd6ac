"""Starts or joins the embedded stack. It runs apart from this process, since several may use it."""

import os
import subprocess
import sys

import orjson

from treemem_schemas.errors import Unavailable
from treemem_schemas.fields import DEFAULT_TENANT


def address(folder: str | os.PathLike[str] | None) -> dict[str, str]:
    """The arguments with which a client reaches it."""
    where = [] if folder is None else ["--dir", os.fspath(folder)]
    if (found := _treemem("env", "--json", *where)).returncode:
        _require(_treemem("up", "--embedded", "--detach", *where))
        found = _require(_treemem("env", "--json", *where))
    variables = orjson.loads(found.stdout)
    return {
        "url": variables["TREEMEM_URL"],
        "token": variables["TREEMEM_TOKEN"],
        "kafka": "",
        "tenant": DEFAULT_TENANT,
    }


def _treemem(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-P", "-m", "treemem_cli", *arguments]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )


def _require(done: subprocess.CompletedProcess[str]) -> subprocess.CompletedProcess[str]:
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].removeprefix("treemem: ")
        raise Unavailable(f"cannot start the embedded stack: {cause}")
    return done
