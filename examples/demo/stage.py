"""What the demo stands on: a stack of its own, and claims that are checked as they are printed."""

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
    print(f"\n== {title}", flush=True)


def show(text: str) -> None:
    print(indent(text.rstrip(), "     | ", lambda _: True), flush=True)


def claim(statement: str, holds: object) -> None:
    print(f"  {'ok   ' if holds else 'FALSE'} {statement}", flush=True)
    if not holds:
        sys.exit(1)


def treemem(*arguments: str) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "treemem_cli", *arguments], stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        show(done.stdout)
        claim(f"`treemem {shlex.join(arguments)}` succeeds", False)
    return done.stdout


def treemem_json(*arguments: str) -> Any:
    return json.loads(treemem(*arguments, "--json"))


def scrape() -> tuple[str, dict[str, float]]:
    """The text of /metrics, and its samples summed by name, and by name and label."""
    text = httpx.get(f"{os.environ['TREEMEM_URL']}/metrics", timeout=30).raise_for_status().text
    sums: dict[str, float] = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            for name in (sample.name, *(f"{sample.name}:{value}" for value in sample.labels.values())):
                sums[name] = sums.get(name, 0) + sample.value
    return text, sums


@contextmanager
def own_stack(embedded: bool) -> Iterator[None]:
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
