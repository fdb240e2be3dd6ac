"""Folds the partitions of a rebuild in several processes."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from functools import cache

from treemem_core.projections.tree import TreeProjection
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings, required
from treemem_core.store.database import Database
from treemem_schemas.errors import Unavailable

_TURN_SECONDS = 1.0


def fold_up_to(
    settings: Settings, schema: str, ends: Iterable[int], jobs: int, progress: Callable[[int], object]
) -> None:
    """Partitions take turns, so that all processes end together."""
    wanted = dict(enumerate(ends))
    reached = dict.fromkeys(wanted, 0)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start, (gc.get_threshold()[0],))
    try:
        turns = {
            pool.submit(_turn, settings, schema, number): number for number, end in wanted.items() if end
        }
        while turns:
            for turn in wait(turns, return_when=FIRST_COMPLETED).done:
                partition, offset = turns.pop(turn), turn.result()
                progress(offset - reached[partition])
                reached[partition] = offset
                if offset < wanted[partition]:
                    turns[pool.submit(_turn, settings, schema, partition)] = partition
    except BrokenExecutor:
        raise Unavailable(
            "a process of the rebuild was killed; if memory ran out, try fewer --jobs"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(objects_before_collecting: int) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()  # its errors reach the parent, and parked spaces show in the status
    gc.set_threshold(objects_before_collecting)
    threading.Thread(target=end_with_parent, daemon=True).start()


@cache
def _projector(settings: Settings, schema: str) -> TreeProjection:
    runtime, url = Runtime(settings), required(settings.database_url, "TREEMEM_DATABASE_URL")
    return TreeProjection(Database(url, schema, size=1), runtime.reader, runtime.topics)


def _turn(settings: Settings, schema: str, partition: int) -> int:
    return _projector(settings, schema).catch_up(partition, _TURN_SECONDS)
