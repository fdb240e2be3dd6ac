"""A program written for a release works against today's server, with that release's client and today's."""

import json
import sys
from pathlib import Path

from support.local import run

PROGRAM = Path(__file__).with_name("program.py")


def run_program(stack, space, **variables):
    env = {name: stack.env[name] for name in ("TREEMEM_URL", "TREEMEM_TOKEN")}
    env |= {"TREEMEM_AGENT": "old-agent", "TREEMEM_RELEASE": "1.0"}
    env |= {name: value for name, value in variables.items() if value}
    return json.loads(run([sys.executable, "-P", PROGRAM, space], env).stdout)


def test_the_released_client_makes_all_its_calls(release, stack, space, route):
    packed = str(release.folder / "client.zip")

    report = run_program(stack, space, PYTHONPATH=packed, TREEMEM_KAFKA=route["kafka"])

    assert report["client"].startswith(packed)
    members = release.load("python")["treemem.Memory"]["members"]
    # `embedded` starts the server that is installed with the client, so it never meets another release.
    assert {name for name in members if not name.startswith("_")} - set(report["used"]) == {"embedded"}


def test_the_same_program_runs_on_todays_client(stack, space):
    report = run_program(stack, space, TREEMEM_KAFKA=stack.env.get("TREEMEM_KAFKA"))

    assert ".zip" not in report["client"]
