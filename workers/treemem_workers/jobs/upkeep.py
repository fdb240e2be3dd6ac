"""The upkeep job: archives a partition's log, then consolidates, decays and compacts each of its spaces."""

import logging
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from itertools import product

from treemem_core import logs, metrics
from treemem_core.extraction.compaction import SUMMARY_INSTRUCTIONS
from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.extraction.upkeep import upkeep_events
from treemem_core.projections.move_partition import release_if_moved
from treemem_core.projections.replay import SpaceLog, refills
from treemem_core.projections.verify import await_fold
from treemem_core.runtime import Runtime
from treemem_core.store import upkeep
from treemem_events.codec import encode
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.events import Tended
from treemem_schemas.position import Position
from treemem_workers.jobs.archive import archive, sweep_vectors
from treemem_workers.jobs.consolidate import consolidate_space
from treemem_workers.jobs.llm_extractor import ask_in_upkeep

# A run makes at most this many plans for a space, and leaves the rest to the next.
_MAX_PLANS = 4

log = logging.getLogger(__name__)


def run_if_due(runtime: Runtime, partition: int) -> None:
    """Runs upkeep on a partition, unless it is not due or another worker is running it."""
    with runtime.database.lock(f"upkeep:{partition}") as acquired:
        with runtime.database.read() as connection:
            states = upkeep.archives(connection, runtime.settings.upkeep_seconds)
        state = next((one for one in states if one.partition == partition), None)
        if not acquired or not state:
            return
        if runtime.reader.control.state().placement.home_of(partition) != runtime.database_name:
            release_if_moved(runtime, partition)
        elif state.due:
            totals = run(runtime, partition, thorough=state.unverified or bool(state.problem))
            log.info("upkeep done", extra={"partition": partition, **totals})


def run(runtime: Runtime, partition: int, thorough: bool, repair: bool = False) -> Counter[str]:
    """Runs upkeep on a partition, and returns counts of what it did. The caller holds the partition's lock.

    Unless `thorough`, it passes over spaces that have not changed. If the archive fails, nothing is purged,
    the rest is done, and then that failure is raised.
    """
    await_fold(runtime, runtime.tree_projection.checkpoint(partition))
    runtime.policies.refresh()
    checkpoint, totals = runtime.tree_projection.checkpoint(partition), Counter[str]()
    with runtime.database.read() as connection:
        spaces = upkeep.spaces_due(connection, partition, thorough)
    archived_to, failure = None, None
    try:
        if runtime.settings.archive:
            archived_to = archive(runtime, partition, thorough, repair, totals)
    except TreememError as error:
        failure = error
    safe_before = "" if archived_to is None else Position.of(checkpoint.epoch.number, partition, archived_to)
    purged_tenants = set()
    # Each step is tried by itself, so a space that consolidation fails on is still kept within its limits.
    steps = (
        partial(consolidate_space, runtime, partition),
        partial(_maintain_space, runtime, partition, safe_before=safe_before),
    )
    for (tenant, space), step in product(spaces, steps):
        try:
            counts = step(tenant, space)
        except Exception as error:
            log.exception("upkeep failed", extra={"tenant": tenant, "space": space})
            failure = failure or Unavailable(f"upkeep of the space {space!r} failed: {logs.describe(error)}")
            continue
        totals += counts
        for action, count in counts.items():
            metrics.UPKEEP.labels(action).inc(count)
        if counts["purged"]:
            purged_tenants.add(tenant)
    await_fold(runtime, runtime.tree_projection.checkpoint(partition))
    sweep_vectors(runtime, purged_tenants, recheck=thorough and _is_first_in_database(runtime, partition))
    with runtime.database.write() as connection:
        upkeep.note_archive(
            connection, partition, archived_to, thorough and not failure, str(failure) if failure else None
        )
    if failure:
        raise failure
    return totals


def _is_first_in_database(runtime: Runtime, partition: int) -> bool:
    """Tells whether this partition's upkeep does what is needed only once for each database."""
    return partition in runtime.placement().by_database().get(runtime.database_name, [])[:1]


def _maintain_space(
    runtime: Runtime, partition: int, tenant: str, space: str, safe_before: str
) -> Counter[str]:
    """Appends the events of one space's upkeep, and returns counts of them.

    Only nodes from before `safe_before`, which are archived, may be purged.
    """
    policy, limits, counts = runtime.policies.current(tenant, space), runtime.settings.limits, Counter[str]()
    reader = ExtractionReader(runtime.database, tenant, space)
    by_llm = runtime.settings.extraction.by_llm
    summariser = partial(ask_in_upkeep, runtime, tenant, SUMMARY_INSTRUCTIONS) if by_llm else None
    for _ in range(_MAX_PLANS):
        plan = reader.plan_upkeep(policy, datetime.now(UTC), safe_before)
        for event in upkeep_events(reader, plan, summariser):
            runtime.writer.append([encode(event, limits)])
            if isinstance(data := event.data, Tended):
                counts.update(archived=len(data.archived), purged=len(data.purged), summaries=len(data.drawn))
        if not plan.is_cut_short:
            break
        await_fold(runtime, runtime.tree_projection.checkpoint(partition))
    if plan.refill:
        space_log = SpaceLog(runtime.reader, runtime.reader.require_epoch(), tenant, space).read_to()
        runtime.writer.append(
            [encode(event, limits) for event in refills(space_log, plan.refill, restores=False)]
        )
    return counts
