"""The job of a projection, such as search: derives its rows from the nodes that the fold has changed."""

from functools import partial

from treemem_core.runtime import Runtime
from treemem_core.store import extract_queue
from treemem_core.store.search import SEARCH

SLICE_SECONDS = 1.0


def project(runtime: Runtime, name: str) -> None:
    """Runs a projection for a time slice, and queues it again if work is left."""
    feeds_other_jobs = name == SEARCH
    on_commit = partial(_enqueue_embedding, runtime) if feeds_other_jobs else None
    if runtime.runners[name].catch_up(SLICE_SECONDS, on_commit):
        runtime.job_queue.enqueue(name)
    if feeds_other_jobs:
        _enqueue_urgent_extraction(runtime)


def _enqueue_urgent_extraction(runtime: Runtime) -> None:
    with runtime.database.read() as connection:
        hurried = extract_queue.any_hurried(connection)
    if hurried:  # the dispatcher sees to extraction that is not urgent
        runtime.job_queue.enqueue("extract")


def _enqueue_embedding(runtime: Runtime) -> None:
    if runtime.settings.embedder:
        runtime.job_queue.enqueue("embed")
