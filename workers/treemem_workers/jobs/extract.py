"""The extract job: turns each space's new turns and finished tasks into events that hold the results."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from treemem_core import logs, metrics
from treemem_core.extraction.by_model import LearnedExtractor
from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.extractor import Extractor
from treemem_core.extraction.facts import extract_facts
from treemem_core.extraction.filters import may_state_a_fact
from treemem_core.extraction.lessons.reasons import explain_lessons
from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.extraction.progress import extract_progress
from treemem_core.extraction.readings import Readings
from treemem_core.extraction.result import ExtractionResult
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs, checkpoints, crashes, extract_queue, projections, trees
from treemem_core.store.crashes import CrashGuard, Item
from treemem_core.store.extract_queue import Due, Queued
from treemem_core.store.search import SEARCH
from treemem_core.store.tables import space_id
from treemem_core.tree.state import SpaceState
from treemem_events import tracing
from treemem_events.codec import encode
from treemem_schemas.errors import Conflict, Unavailable
from treemem_schemas.position import Position
from treemem_workers.jobs.llm_extractor import BackOff, LlmExtractor, ask_in_upkeep
from treemem_workers.jobs.readings import awaits_embedding, readings_for

SLICE_SECONDS = 1.0
_MAX_SPACES = 64
_BATCH_ENTRIES = 100
_LLM_BATCH_ENTRIES = 20
_CATCH_UP_SECONDS = 0.5

log = logging.getLogger(__name__)


def extract(runtime: Runtime) -> None:
    """Extracts from the spaces that are due for a time slice, and queues itself again if it did any work."""
    deadline = time.monotonic() + SLICE_SECONDS
    with runtime.database.read() as connection:
        all_due = extract_queue.due(connection, runtime.settings.extraction, _MAX_SPACES)
    worked = False
    for due in all_due:
        # Past its slice it waits for nothing, or a busy fold would keep this worker from its other queues.
        timeout = _CATCH_UP_SECONDS if time.monotonic() < deadline else 0
        with runtime.database.lock(f"extract:{due.job}:{space_id(due.tenant, due.space)}") as acquired:
            if acquired and _await_fold(runtime, due.partition, timeout):
                worked |= extract_once(runtime, due, timeout)
        if worked and time.monotonic() > deadline:
            break
    if worked:
        runtime.enqueue("extract")


def extract_once(runtime: Runtime, due: Due, timeout: float = 0) -> bool:
    """Appends one result if one is still due, and returns whether it did.

    It waits up to `timeout` seconds for search, and as long again for the batch's readings. A failure
    starts a back-off for whatever it concerns.
    """
    space, settings = space_id(due.tenant, due.space), runtime.settings.extraction
    with runtime.database.read() as connection:
        state = trees.load_spaces(connection, [(due.tenant, due.space)])[space].space
    up_to = state.position or ""

    def is_searchable() -> bool:
        """Repeats and changes are found by their topics, so search must have seen all earlier results."""
        with runtime.database.read() as connection:
            return not projections.oldest_entry(connection, SEARCH, space, up_to)

    if not _wait_until(is_searchable, timeout):
        return False
    by_llm = settings.by_llm and due.job == "facts"
    with runtime.database.read() as connection:
        if due not in extract_queue.due(connection, settings, 2, space):
            return False
        active = [one for one in backoffs.of_space(connection, due.tenant, due.space) if one.job == due.job]
        # Each failure halves the batch, until whatever causes it stands alone.
        halvings = max((backoff.failures for backoff in active), default=0)
        limit = max(1, (_LLM_BATCH_ENTRIES if by_llm else _BATCH_ENTRIES) >> halvings)
        queued = extract_queue.queued(connection, space, due.job, up_to, limit)
    if due.job == "progress":
        queued = _through_first_finish(ExtractionReader(runtime.database, due.tenant, due.space), queued)
    if not queued or not _wait_until(lambda: not awaits_embedding(runtime, due, queued), timeout):
        return False
    readings = readings_for(runtime, due)
    learned = LearnedExtractor(readings) if readings else None
    llm = None
    if by_llm:
        failures = sum(one.failures for one in active if one.space)
        # A policy's instructions may ask for what the reading model would pass over, such as order numbers.
        runtime.policies.refresh()
        is_instructed = bool(runtime.policies.current(due.tenant, due.space).extract_instructions)
        worth_a_call = learned.is_worth_a_call if learned and not is_instructed else may_state_a_fact
        llm = LlmExtractor(runtime, due, failures, worth_a_call, fallback=learned)
    try:
        with _in_the_writes_traces(runtime, due, queued):
            _extract_guarded(runtime, due, state, queued, llm or learned or RuleExtractor(), readings)
    except BackOff as error:
        _back_off(runtime, due, error)
        return False
    except Unavailable:
        raise  # a server's outage is nothing to do with this space
    except Exception as error:
        log.exception("extraction failed", extra={"tenant": due.tenant, "space": due.space})
        _back_off(runtime, due, BackOff(logs.describe(error), due.tenant, due.space))
        return False
    if active:
        with runtime.database.write() as connection:
            backoffs.end(connection, due.job, due.tenant, due.space, wider=not llm or llm.answered)
    return True


@contextmanager
def _in_the_writes_traces(runtime: Runtime, due: Due, queued: list[Queued]) -> Iterator[None]:
    """Makes the block a span in the trace of each write in a batch. The result joins the last of those."""
    with ExitStack() as spans:
        if tracing.is_enabled():
            with runtime.database.read() as connection:
                space = space_id(due.tenant, due.space)
                parents = extract_queue.traces(connection, space, due.job, queued[-1].position)
            for parent in parents:
                attributes: tracing.Attributes = {"treemem.job": due.job, "treemem.nodes": len(queued)}
                spans.enter_context(tracing.span("treemem.extract", attributes, parent))
        yield


def _through_first_finish(reader: ExtractionReader, queued: list[Queued]) -> list[Queued]:
    """Ends a batch with its first finished task, so that each version of a lesson adds one task.

    Reverting a task's finish can then take out that task alone.
    """
    task_ids = {task.id for task in reader.tasks([entry.id for entry in queued])}
    end = next((entry.position for entry in queued if entry.id in task_ids), None)
    return [entry for entry in queued if end is None or entry.position <= end]


def _wait_until(condition: Callable[[], bool], timeout: float) -> bool:
    """Polls a condition, and returns whether it held before the time ran out."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def _await_fold(runtime: Runtime, partition: int, timeout: float) -> bool:
    """Waits for the fold to pass every earlier result, so that none is asked for again after a rebuild."""
    end = runtime.reader.end_offset(partition)

    def has_passed() -> bool:
        checkpoint = runtime.tree_projection.checkpoint(partition)
        return checkpoint.next_offset >= end and not checkpoint.stopped

    return _wait_until(has_passed, timeout)


def _extract_guarded(
    runtime: Runtime,
    due: Due,
    state: SpaceState,
    queued: list[Queued],
    extractor: Extractor,
    readings: Readings | None,
) -> None:
    """Appends the result for a batch, leaving out any node that keeps killing its worker."""
    space = space_id(due.tenant, due.space)
    with runtime.database.read() as connection:
        hidden = {item.id for item in crashes.items(connection, "extract") if item.space == space}
    runtime.policies.refresh()  # a policy that was set just before a turn applies to that turn
    policy = runtime.policies.current(due.tenant, due.space)
    reader = ExtractionReader(runtime.database, due.tenant, due.space, hidden, policy.timezone)
    after = Position(cursor) if (cursor := state.extracted.get(due.job)) else None
    batch = [entry for entry in queued if entry.id not in hidden]
    is_done = False

    def process(entries: Sequence[Queued]) -> None:
        """Appends the result of the whole batch. A part of it is only tried, to find the node at fault."""
        nonlocal is_done
        is_done = len(entries) == len(batch)
        result = ExtractionResult(due.job, after, (queued if is_done else entries)[-1].position)
        ids = [entry.id for entry in entries]
        if due.job == "facts":
            is_a_trial_of_the_llm = isinstance(extractor, LlmExtractor) and not is_done
            chosen = RuleExtractor() if is_a_trial_of_the_llm else extractor
            result.extractor, result.restarted = chosen.name, state.restarted
            extract_facts(reader, result, list(reader.nodes(ids)), chosen, readings, policy.forget_on_request)
            if isinstance(chosen, LlmExtractor):
                explain_lessons(reader, result, ids, partial(ask_in_upkeep, runtime, due.tenant))
        else:
            extract_progress(reader, result, ids)
        if is_done:
            _append_result(runtime, reader, result)

    def give_up(entry: Queued, _cause: str) -> None:
        metrics.EXTRACT_FAILURES.inc()
        hidden.add(entry.id)

    guard = CrashGuard(runtime.database, "extract")
    guard.run([f"{due.job}:{space}"], batch, lambda entry: Item(space, *entry), process, give_up)
    if not is_done:  # the back-off also halves the batch, in case it was too much as a whole
        raise BackOff("workers have died on its batch", due.tenant, due.space)


def _append_result(runtime: Runtime, reader: ExtractionReader, result: ExtractionResult) -> None:
    """Appends a result to the log, unless the fold has already rejected the very same one."""
    event = result.to_event(reader.tenant, reader.space)
    earlier = reader.journal_line(event.id)
    if earlier and earlier.outcome == "rejected":
        raise Conflict(f"the fold rejects its result: {earlier.reason}")
    with runtime.database.read() as connection:  # If the space has been moved away, nodes were missing.
        checkpoints.of_key(connection, event.key)
    runtime.writer.append([encode(event, runtime.settings.limits)])
    for node in result.drawn.values():
        metrics.EXTRACTED.labels("pending" if node.pending else "active").inc()
    metrics.EXTRACTED.labels("repeat").inc(len(result.repeats))
    metrics.EXTRACTED.labels("replacement").inc(len(result.replacements))
    metrics.EXTRACTED.labels("change").inc(len(result.changes))
    metrics.EXTRACTED.labels("forgotten").inc(len(result.forgotten))


def _back_off(runtime: Runtime, due: Due, error: BackOff) -> None:
    metrics.JOB_FAILURES.labels("extract").inc()
    details = {"tenant": due.tenant, "space": due.space, "cause": str(error)}
    log.warning("extraction is held back", extra=details)
    with runtime.database.write() as connection:
        backoffs.start(connection, due.job, error.tenant, error.space, str(error), error.seconds)
