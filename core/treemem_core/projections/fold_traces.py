"""Continues the traces of the events that the fold commits. Each function takes only traced entries."""

from treemem_core.store import extract_queue
from treemem_core.store.database import Connection
from treemem_core.store.tables import space_id
from treemem_events import tracing
from treemem_schemas.events import Entry


def pass_traces_to_extraction(connection: Connection, traced: list[Entry]) -> None:
    """Notes each entry's trace in the queue of extraction."""
    rows = [(space_id(e.event.tenant, e.event.space), e.position, e.event.traceparent or "") for e in traced]
    if rows:
        extract_queue.note_traces(connection, rows)


def record_fold_spans(traced: list[Entry], started_ns: int) -> None:
    """Adds a span to each entry's trace, which lasts from the start of its batch until now."""
    for entry in traced:
        attributes = {"treemem.event_type": entry.event.type, "treemem.position": str(entry.position)}
        with tracing.span("treemem.fold", attributes, entry.event.traceparent, started_ns):
            pass
