"""A topic, a schema and an archive of the benchmark's own, and the roles that work on them."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from secrets import token_hex
from statistics import quantiles
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import psutil
from kafka import KafkaAdminClient

from treemem_core.projections.rebuild import migrate
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, schema
from treemem_events.kafka.clients import client_options

COMMAND = [sys.executable, "-m", "treemem_cli"]


def spread(seconds: list[float]) -> dict[str, float]:
    cuts = quantiles(seconds, n=20, method="inclusive")
    return {"median_ms": 1000 * cuts[9], "p95_ms": 1000 * cuts[18]}


def timed(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def until(done: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise RuntimeError(f"{what} did not finish in {seconds:.0f} s")
        time.sleep(0.1)


class Process:
    """A `treemem` command, and the most memory that any one of its processes has held."""

    def __init__(self, *arguments: str) -> None:
        self.popen = subprocess.Popen(
            [*COMMAND, *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.megabytes, self.said, self._ready = 0.0, [""], threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._weigh, daemon=True).start()

    def ready(self) -> dict[str, Any]:
        self._ready.wait()
        if not (lines := [line for line in self.said if ' ready"' in line]):
            raise RuntimeError(f"{self.popen.args} did not start: {self.said[-1]}")
        return dict(json.loads(lines[0]))

    def family(self) -> list[psutil.Process]:
        return [own := psutil.Process(self.popen.pid), *own.children(recursive=True)]

    def finish(self) -> None:
        if self.popen.wait():
            raise RuntimeError(f"{self.popen.args} failed: {self.said[-1]}")

    def close(self) -> None:
        self.popen.terminate()
        self.popen.wait()

    def _listen(self) -> None:
        for line in self.popen.stderr or ():
            self.said.append(line)
            if ' ready"' in line:
                self._ready.set()
        self._ready.set()

    def _weigh(self) -> None:
        while self.popen.poll() is None:
            with suppress(psutil.Error):
                self.megabytes = max(self.megabytes, *(one.memory_info().rss / 1e6 for one in self.family()))
            time.sleep(0.5)


class Rig:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @contextmanager
    def role(self, *arguments: str) -> Iterator[Process]:
        with closing(Process(*arguments)) as process:
            process.ready()
            yield process

    def worker(self, queue: str) -> AbstractContextManager[Process]:
        return self.role("worker", "--queues", queue, "--port", "0")

    def sql(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.runtime.database.connection() as connection:
            cursor = connection.execute(statement.encode(), parameters or None)
            return cursor.fetchall() if cursor.description else []

    def ends(self) -> list[int]:
        return self.runtime.reader.end_offsets(range(self.runtime.settings.partitions))

    def folded(self) -> int:
        with self.runtime.database.read() as connection:
            return sum(checkpoint.next_offset for checkpoint in checkpoints.every(connection))

    def drain(self, workers: int = 1) -> tuple[float, float]:
        """The events a second at which fresh workers fold what is left of the log, and their megabytes."""
        start, end = self.folded(), sum(self.ends())
        with ExitStack() as running:
            fleet = [running.enter_context(self.worker("fold")) for _ in range(workers)]
            running.enter_context(self.role("dispatcher"))
            started = time.perf_counter()
            until(lambda: self.folded() >= end, 60 + (end - start) / 200, "the fold")
            return (end - start) / (time.perf_counter() - started), max(one.megabytes for one in fleet)

    def rebuild(self, jobs: int) -> tuple[float, float]:
        """Events a second from the command's start to its end, and megabytes."""
        started, process = time.perf_counter(), Process("rebuild", "--jobs", str(jobs))
        process.finish()
        return sum(self.ends()) / (time.perf_counter() - started), process.megabytes

    def empty(self) -> None:
        schema.drop(self.runtime.database)
        migrate(self.runtime)


@contextmanager
def rig() -> Iterator[Rig]:
    """On the servers that `TREEMEM_*` names. All that it made there is deleted."""
    name = f"bench_{token_hex(4)}"
    with (
        TemporaryDirectory() as archive,
        mock.patch.dict(os.environ, TREEMEM_SCHEMA=name, TREEMEM_KAFKA_TOPIC=name, TREEMEM_ARCHIVE=archive),
        Runtime() as runtime,
    ):
        migrate(runtime)
        kafka = runtime.settings.kafka
        try:
            yield Rig(runtime)
        finally:
            schema.drop(runtime.database)
            with closing(KafkaAdminClient(**client_options(kafka))) as admin:
                admin.delete_topics([kafka.topic, kafka.control_topic])
