"""The job of a projection, such as search: derives its rows from the nodes that the fold has changed."""

from treemem_core.projections.runner import BATCH_NODES
from treemem_core.runtime import Runtime
from treemem_core.store import extract_queue, projections
from treemem_core.store.search import SEARCH

SLICE_SECONDS = 1.0
# The other projections share their workers with search, which `recall` waits for.
SHORT_SLICE_SECONDS = 0.2


def project(runtime: Runtime, name: str) -> None:
    """Runs a projection for a time slice, and queues it again if work is left.

    While search is behind, another projection runs only one batch each time the dispatcher or a read asks.
    """
    runner = runtime.runners[name]
    if name == SEARCH:
        has_more = runner.catch_up(SLICE_SECONDS, lambda: _enqueue_embedding(runtime))
        _enqueue_urgent_extraction(runtime)
    elif _is_search_behind(runtime):
        runner.catch_up(seconds=0)
        return
    else:
        has_more = runner.catch_up(SHORT_SLICE_SECONDS)
    if has_more:
        runtime.enqueue(name)


def _is_search_behind(runtime: Runtime) -> bool:
    with runtime.database.read() as connection:
        return projections.has_more_than(connection, SEARCH, BATCH_NODES)


def _enqueue_urgent_extraction(runtime: Runtime) -> None:
    with runtime.database.read() as connection:
        hurried = extract_queue.any_hurried(connection)
    if hurried:  # the dispatcher sees to extraction that is not urgent
        runtime.enqueue("extract")


def _enqueue_embedding(runtime: Runtime) -> None:
    if runtime.settings.embedder:
        runtime.enqueue("embed")
