"""The `treemem` command, and stacks that it runs."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from support.forking import TIMEOUT_SECONDS, run_forked

ROOT = Path(__file__).parents[2]
TREEMEM = [sys.executable, "-m", "treemem_cli"]
# On a machine that is busy with other tests, a slow server must not count as down.
PATIENT_PROBES = {"TREEMEM_PROBE_MILLISECONDS": "50000"}


def run(command, env=None, status=0, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    env = os.environ | (env or {})
    if command[: len(TREEMEM)] == TREEMEM and set(options) <= {"input"}:
        done = run_forked(command[len(TREEMEM) :], env, options.get("input", ""))
    else:
        done = subprocess.run(
            command, env=env, capture_output=True, encoding="utf-8", timeout=TIMEOUT_SECONDS, **options
        )
    assert status in (None, done.returncode), f"{command}: {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def treemem(*arguments, **options):
    return run([*TREEMEM, *arguments], **options)


class LocalStack:
    def __init__(self, folder, command=TREEMEM, **options):
        self.folder = folder
        self.env = {}
        self._command, self._options = command, options

    def run(self, *arguments, **options):
        return run([*self._command, *arguments, "--dir", str(self.folder)], **self._options | options)

    def up(self, *arguments):
        self.run("up", "--detach", *arguments)
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in self.run("env").stdout.splitlines())

    @property
    def client(self):
        return {"url": self.env["TREEMEM_URL"], "token": self.env["TREEMEM_TOKEN"], "timeout": 120}

    def processes(self):
        return json.loads(self.run("status", "--json", status=None).stdout)["processes"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("down", "--wipe", status=None)
