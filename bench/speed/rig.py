"""Provides the test rig: a temporary topic, schema and archive, and the roles that work on them."""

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
from treemem_infra.processes import lower_priority

COMMAND = [sys.executable, "-m", "treemem_cli"]


def percentiles_ms(seconds: list[float]) -> dict[str, float]:
    """Returns the median and the 95th percentile of some durations, in milliseconds."""
    twentieths = quantiles(seconds, n=20, method="inclusive")
    return {"median_ms": 1000 * twentieths[9], "p95_ms": 1000 * twentieths[18]}


def timed(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """Calls a function, and returns how many seconds it took."""
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def wait_until(done: Callable[[], object], seconds: float, what: str) -> None:
    """Polls `done` until it is true. Raises `RuntimeError`, naming `what`, after `seconds`."""
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise RuntimeError(f"{what} did not finish in {seconds:.0f} s")
        time.sleep(0.1)


class RoleProcess:
    """Runs a `treemem` command, and tracks in `megabytes` the peak memory of its largest process."""

    def __init__(self, *arguments: str, niceness: int = 0) -> None:
        self.popen = subprocess.Popen(
            [*COMMAND, *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        lower_priority(self.popen.pid, niceness)
        self.megabytes, self.log_lines, self._ready = 0.0, [""], threading.Event()
        threading.Thread(target=self._collect_log, daemon=True).start()
        threading.Thread(target=self._track_memory, daemon=True).start()

    def ready(self) -> dict[str, Any]:
        """Waits until the role logs that it is ready, and returns the fields of that log line."""
        self._ready.wait()
        if not (lines := [line for line in self.log_lines if ' ready"' in line]):
            raise RuntimeError(f"{self.popen.args} did not start: {self.log_lines[-1]}")
        return dict(json.loads(lines[0]))

    def process_tree(self) -> list[psutil.Process]:
        """Returns the command's process and all of its descendants."""
        return [parent := psutil.Process(self.popen.pid), *parent.children(recursive=True)]

    def finish(self) -> None:
        """Waits for the command to end, and raises `RuntimeError` if it failed."""
        if self.popen.wait():
            raise RuntimeError(f"{self.popen.args} failed: {self.log_lines[-1]}")

    def close(self) -> None:
        self.popen.terminate()
        self.popen.wait()

    def _collect_log(self) -> None:
        for line in self.popen.stderr or ():
            self.log_lines.append(line)
            if ' ready"' in line:
                self._ready.set()
        self._ready.set()

    def _track_memory(self) -> None:
        while self.popen.poll() is None:
            with suppress(psutil.Error):
                self.megabytes = max(
                    self.megabytes, *(process.memory_info().rss / 1e6 for process in self.process_tree())
                )
            time.sleep(0.5)


class Rig:
    """Starts roles on one temporary deployment, and measures their work."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @contextmanager
    def role(self, *arguments: str, niceness: int = 0) -> Iterator[RoleProcess]:
        """Runs a `treemem` role for the length of the block, which starts once the role is ready."""
        with closing(RoleProcess(*arguments, niceness=niceness)) as process:
            process.ready()
            yield process

    def worker(self, queue: str, *options: str, niceness: int = 0) -> AbstractContextManager[RoleProcess]:
        return self.role("worker", "--queues", queue, *options, "--port", "0", niceness=niceness)

    def sql(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.runtime.database.connection() as connection:
            cursor = connection.execute(statement.encode(), parameters or None)
            return cursor.fetchall() if cursor.description else []

    def end_offsets(self) -> list[int]:
        return self.runtime.reader.end_offsets(range(self.runtime.settings.partitions))

    def folded(self) -> int:
        """Returns how many records have been folded, over all partitions."""
        with self.runtime.database.read() as connection:
            return sum(checkpoint.next_offset for checkpoint in checkpoints.every(connection))

    def drain(self, workers: int = 1, tree_only: bool = False) -> tuple[float, float]:
        """Starts workers that fold the rest of the log and, unless `tree_only`, index it for search.

        Returns their events a second and their peak megabytes. The workers derive the graph meanwhile, and
        the rest of it afterwards, which is not timed.
        """
        start, end = self.folded(), sum(self.end_offsets())
        options = ["--no-projections"] if tree_only else []
        with ExitStack() as running:
            fleet = [running.enter_context(self.worker("fold", *options)) for _ in range(workers)]
            running.enter_context(self.role("dispatcher"))
            started = time.perf_counter()
            seconds, pending = 60 + end / 200, "SELECT 1 FROM projection_queue"
            wait_until(lambda: self.folded() >= end, seconds, "the fold")
            wait_until(
                lambda: tree_only or not self.sql(f"{pending} WHERE projection = 'search' LIMIT 1"),
                seconds,
                "search",
            )
            rate = (end - start) / (time.perf_counter() - started)
            wait_until(lambda: tree_only or not self.sql(f"{pending} LIMIT 1"), seconds, "the graph")
            return rate, max(process.megabytes for process in fleet)

    def rebuild(self, jobs: int) -> tuple[float, float]:
        """Runs `treemem rebuild`. Returns its events a second, start-up included, and peak megabytes."""
        started, process = time.perf_counter(), RoleProcess("rebuild", "--jobs", str(jobs))
        process.finish()
        return sum(self.end_offsets()) / (time.perf_counter() - started), process.megabytes

    def empty_tables(self) -> None:
        """Replaces the tables with empty ones, and leaves the log as it is."""
        schema.drop(self.runtime.database)
        migrate(self.runtime)


@contextmanager
def open_rig() -> Iterator[Rig]:
    """Creates a rig on the servers that `TREEMEM_*` names, and deletes all that it made there afterwards."""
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
