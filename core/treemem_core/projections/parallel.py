"""Fills the new schema of a rebuild, in one process or in several."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from functools import cache, partial

from treemem_core.projections.registry import make_runners
from treemem_core.projections.tree import TreeProjection
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.store.database import Database
from treemem_events.epochs import Epoch
from treemem_schemas.errors import Unavailable

SLICE_SECONDS = 1.0


class SchemaFiller:
    """Runs the fold and the projections on a schema that no worker serves."""

    def __init__(self, runtime: Runtime, database: Database) -> None:
        self._tree = TreeProjection(database, runtime.reader, runtime.topics, runtime.writer)
        self._runners = make_runners(database)
        self._reader = runtime.reader
        self._reached: Counter[int] = Counter()

    def run_slice(self, partition: int, on_progress: Callable[[int], object] | None = None) -> int:
        """Folds a partition for a time slice, lets the projections follow, and returns the offset reached."""
        offset = self._tree.catch_up(partition, SLICE_SECONDS, on_progress)
        self.run_projections()
        return offset

    def catch_up(
        self, epoch: Epoch, partitions: Sequence[int], on_progress: Callable[[int], object] | None
    ) -> int:
        """Folds these partitions to their present ends, and returns how many offsets that was."""
        before, ends = self.offsets_folded, self._reader.epoch_ends(epoch)
        for partition in partitions:
            while self._reached[partition] < ends[partition]:
                self._reached[partition] = self.run_slice(partition, on_progress)
        self.run_projections()
        return self.offsets_folded - before

    @property
    def offsets_folded(self) -> int:
        """The sum of the offsets that `catch_up` has reached."""
        return self._reached.total()

    def run_projections(self) -> None:
        """Brings every projection up to date, except in spaces that another process is working on."""
        for runner in self._runners.values():
            runner.catch_up()


def fill(
    settings: Settings,
    database: Database,
    end_offsets: Sequence[int],
    processes: int,
    on_progress: Callable[[int], object] | None,
) -> None:
    """Folds every partition up to its end offset. They go in rotation, so all processes finish together."""
    reached = [0] * len(end_offsets)
    run_slice = partial(_run_slice, settings, database.url, database.schema)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _start_process, (gc.get_threshold()[0],))
    try:
        running = {
            pool.submit(run_slice, partition): partition for partition, end in enumerate(end_offsets) if end
        }
        while running:
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                partition, offset = running.pop(finished), finished.result()
                if on_progress:
                    on_progress(offset - reached[partition])
                reached[partition] = offset
                if offset < end_offsets[partition]:
                    running[pool.submit(run_slice, partition)] = partition
    except BrokenExecutor:
        raise Unavailable(
            "a process of the rebuild was killed; if memory ran out, try fewer --jobs"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_process(gc_threshold: int) -> None:
    """Prepares a child process, which ends when its parent does."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()  # its errors reach the parent, and parked spaces show in the status
    gc.set_threshold(gc_threshold)
    threading.Thread(target=end_with_parent, daemon=True).start()


@cache
def _filler_of_this_process(settings: Settings, url: str, schema: str) -> SchemaFiller:
    return SchemaFiller(Runtime(settings), Database(url, schema, max_connections=2))


def _run_slice(settings: Settings, url: str, schema: str, partition: int) -> int:
    return _filler_of_this_process(settings, url, schema).run_slice(partition)
