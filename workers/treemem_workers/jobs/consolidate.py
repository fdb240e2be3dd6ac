"""Runs consolidation on one space, as a part of upkeep."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from treemem_core.consolidation.passes import consolidate
from treemem_core.consolidation.postgres_store import PostgresStore
from treemem_core.models.reading import base_model_of
from treemem_core.projections.verify import await_fold
from treemem_core.runtime import Runtime
from treemem_events.codec import encode
from treemem_schemas.events import Consolidated, Event, WorkerResult
from treemem_workers.jobs.llm_extractor import ask_in_upkeep


def consolidate_space(runtime: Runtime, partition: int, tenant: str, space: str) -> Counter[str]:
    """Consolidates a space unless its policy says not to, and returns counts of what it appended."""
    policy, settings, counts = runtime.policies.current(tenant, space), runtime.settings, Counter[str]()
    # The thresholds on cosines hold only for the default model.
    model = settings.embedder if base_model_of(settings.embedder) else None
    store = PostgresStore(runtime.database, tenant, space, policy.timezone, model)
    if not policy.consolidate:
        store.reset()  # or the keys of a text that is erased from now on would stay
        return counts

    def apply(events: list[Event]) -> None:
        runtime.writer.append([encode(event, settings.limits) for event in events])
        await_fold(runtime, runtime.tree_projection.checkpoint(partition))
        for data in (event.data for event in events):
            if isinstance(data, WorkerResult):
                counts.update(merged=len(data.repeats), overviews=len(data.drawn))
            if isinstance(data, Consolidated):
                counts.update(findings=len(data.suspects) + len(data.contradictions))

    ask = partial(ask_in_upkeep, runtime, tenant) if settings.extraction.by_llm else None
    consolidate(store, apply, datetime.now(UTC), ask)
    return counts
