"""Supports the demo with a temporary stack, and with claims that are checked as they are printed."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families


def step(title: str) -> None:
    """Prints the heading of the demo's next step."""
    print(f"\n== {title}", flush=True)


def show(text: str) -> None:
    """Prints a program's output, indented."""
    print(indent(text.rstrip(), "     | ", lambda _: True), flush=True)


def claim(statement: str, is_true: object) -> None:
    """Prints a statement with whether it is true, and ends the demo if it is not."""
    print(f"  {'ok   ' if is_true else 'FALSE'} {statement}", flush=True)
    if not is_true:
        sys.exit(1)


def treemem(*arguments: str) -> str:
    """Runs the `treemem` command and returns its output. A failure ends the demo."""
    result = subprocess.run(
        [sys.executable, "-m", "treemem_cli", *arguments], stdout=subprocess.PIPE, text=True
    )
    if result.returncode:
        show(result.stdout)
        claim(f"`treemem {shlex.join(arguments)}` succeeds", False)
    return result.stdout


def treemem_json(*arguments: str) -> Any:
    return json.loads(treemem(*arguments, "--json"))


def scrape() -> tuple[str, dict[str, float]]:
    """Returns the text of /metrics, and its samples summed by `name` and by `name:label value`."""
    text = httpx.get(f"{os.environ['TREEMEM_URL']}/metrics", timeout=30).raise_for_status().text
    sums: dict[str, float] = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            for name in (sample.name, *(f"{sample.name}:{value}" for value in sample.labels.values())):
                sums[name] = sums.get(name, 0) + sample.value
    return text, sums


@contextmanager
def temporary_stack(embedded: bool) -> Iterator[None]:
    """Runs a new stack, points this process's environment at it, and deletes it afterwards."""
    for name in [name for name in os.environ if name.startswith("TREEMEM_") and name != "TREEMEM_CACHE_DIR"]:
        del os.environ[name]
    os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
    with TemporaryDirectory(prefix="treemem-demo-") as folder:
        os.environ["TREEMEM_DIR"] = f"{folder}/stack"
        try:
            treemem("up", "--detach", *(["--embedded"] if embedded else ["--workers", "2"]))
            os.environ.update(treemem_json("env"))
            yield
        finally:
            subprocess.run([sys.executable, "-m", "treemem_cli", "down", "--wipe"], capture_output=True)
