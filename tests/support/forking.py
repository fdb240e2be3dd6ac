"""Runs a short `treemem` command in a process that is forked from one with the imports already done.

A new interpreter spends two seconds on its imports, and the tests run a few hundred commands.
"""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from treemem_cli.main import main

TIMEOUT_SECONDS = 1800
_COMMAND_MODULES = ("deletion", "recovery", "spaces", "stack", "status", "tokens", "transfer", "upkeep")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([f"treemem_cli.{name}" for name in _COMMAND_MODULES])


def run_forked(arguments, environment, stdin=""):
    """Runs the command with exactly this environment, and returns its status and its output."""
    arguments = [str(argument) for argument in arguments]
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text, encoding="utf-8")
        process = _context.Process(target=_run_in_child, args=(arguments, environment, streams))
        process.start()
        process.join(TIMEOUT_SECONDS)
        if process.is_alive():
            process.kill()
            raise TimeoutError(f"treemem {arguments} did not end")
        output = [path.read_text(encoding="utf-8") for path in streams[1:]]
    return CompletedProcess(["treemem", *arguments], process.exitcode, *output)


def _run_in_child(arguments, environment, streams):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
    sys.stdin = os.fdopen(0, encoding="utf-8")  # multiprocessing has replaced it with an empty file
    sys.exit(main(arguments))
