"""The extract job: appends, for each space that is due, what its new turns and finished tasks come to."""

import logging
import time

from treemem_core import logs, metrics
from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.extractor import Extractor
from treemem_core.extraction.facts import extract_facts
from treemem_core.extraction.progress import extract_progress
from treemem_core.extraction.result import ExtractionResult
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs, extract_queue, trees
from treemem_core.store.extract_queue import Due, Queued
from treemem_core.store.extraction_reader import ExtractionReader
from treemem_core.store.tables import space_id
from treemem_events.codec import encode
from treemem_schemas.errors import Conflict, Unavailable
from treemem_schemas.position import Position
from treemem_workers.jobs.llm_extractor import BackOff, LlmExtractor

TURN_SECONDS = 1.0
_SPACES, _BATCH, _LLM_BATCH = 64, 100, 20
_FOLD_PATIENCE_SECONDS = 0.5
log = logging.getLogger(__name__)


def extract(runtime: Runtime) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    with runtime.database.read() as connection:
        found = extract_queue.due(connection, runtime.settings.extraction, _SPACES)
    worked = False
    for due in found:
        # Past its turn it waits for no fold, or a busy one would keep this worker from its other queues.
        patience = _FOLD_PATIENCE_SECONDS * (time.monotonic() < deadline)
        with runtime.database.lock(f"extract:{due.job}:{space_id(due.tenant, due.space)}") as held:
            worked |= held and _caught_up(runtime, due.partition, patience) and extract_once(runtime, due)
        if worked and time.monotonic() > deadline:
            break
    if worked:
        runtime.job_queue.send("extract")


def extract_once(runtime: Runtime, due: Due) -> bool:
    """Appends one result, if one is still due. A failure holds back what it concerns, and nothing else."""
    space, settings = space_id(due.tenant, due.space), runtime.settings.extraction
    with runtime.database.read() as connection:
        if due not in extract_queue.due(connection, settings, 2, space):
            return False
        held = [hold for hold in backoffs.of_space(connection, due.tenant, due.space) if hold.job == due.job]
        by_llm = settings.by_llm and due.job == "facts"
        # After a failure the batch shrinks, until what causes it stands alone.
        most = max(1, (_LLM_BATCH if by_llm else _BATCH) >> max((hold.failures for hold in held), default=0))
        queued = extract_queue.queued(connection, space, due.job, most)
        after = trees.load_spaces(connection, [(due.tenant, due.space)])[space].space.extracted.get(due.job)
    if not queued:
        return False

    result = ExtractionResult(due.job, Position(after) if after else None, queued[-1].position)
    asker = LlmExtractor(runtime, due, sum(hold.failures for hold in held if hold.space)) if by_llm else None
    try:
        _judge_and_append(runtime, due, result, queued, asker or RuleExtractor())
    except BackOff as error:
        _hold(runtime, due, error)
        return False
    except Unavailable:
        raise  # a server's outage is nothing to do with this space
    except Exception as error:
        log.exception("extraction failed", extra={"tenant": due.tenant, "space": due.space})
        _hold(runtime, due, BackOff(logs.describe(error), due.tenant, due.space))
        return False
    if held:
        with runtime.database.write() as connection:
            backoffs.release(connection, due.job, due.tenant, due.space, wider=not asker or asker.answered)
    return True


def _caught_up(runtime: Runtime, partition: int, patience: float) -> bool:
    """Whether the fold has passed every earlier result, which keeps a rebuild from asking for them again."""
    end, deadline = runtime.reader.end_offset(partition), time.monotonic() + patience
    while (checkpoint := runtime.tree_projection.checkpoint(partition)).next_offset < end:
        if checkpoint.stopped or time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return not checkpoint.stopped


def _judge_and_append(
    runtime: Runtime, due: Due, result: ExtractionResult, queued: list[Queued], extractor: Extractor
) -> None:
    material, ids = ExtractionReader(runtime.database, due.tenant, due.space), [row.id for row in queued]
    if due.job == "facts":
        extract_facts(material, result, list(material.nodes(ids)), extractor)
    else:
        extract_progress(material, result, ids)
    event = result.to_event(due.tenant, due.space)
    if (earlier := material.journal_line(event.id)) and earlier.outcome == "rejected":
        raise Conflict(f"the fold rejects its result: {earlier.reason}")
    runtime.writer.append([encode(event, runtime.settings.limits)])
    for drawn in result.drawn.values():
        metrics.EXTRACTED.labels("pending" if drawn.pending else "active").inc()
    metrics.EXTRACTED.labels("repeat").inc(len(result.repeats))
    metrics.EXTRACTED.labels("replacement").inc(len(result.replacements))


def _hold(runtime: Runtime, due: Due, held: BackOff) -> None:
    metrics.JOB_FAILURES.labels("extract").inc()
    log.warning(
        "extraction is held back", extra={"tenant": due.tenant, "space": due.space, "cause": str(held)}
    )
    with runtime.database.write() as connection:
        backoffs.hold(connection, due.job, held.tenant, held.space, str(held), held.seconds)
