"""Declares the event in which upkeep records what it made of a space's new and changed nodes."""

from collections.abc import Iterator

from pydantic import Field

from treemem_schemas.events.worker_events import WorkerResult
from treemem_schemas.fields import Many, Model, NodeId
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type


class Contradiction(Model):
    """Says that the memories `old` and `new` are both active, and probably cannot both be true."""

    old: NodeId
    new: NodeId


@event_type("treemem.consolidated.v1", scope="internal", text_limit=None, masked=False, background=True)
class Consolidated(WorkerResult):
    """Records merges, overviews and the findings of a review.

    Each of `repeats` merges a memory into another, which gains its sources. Each of `drawn` is an overview:
    a summary that stands beside its sources, and is withdrawn as soon as one of them changes.
    """

    seen: Position = Field(description="Rejects the event if a node that it rests on has changed since.")
    suspects: Many[NodeId] = Field(
        default_factory=list, description="Texts from a tool or the web that read like orders, to quarantine."
    )
    contradictions: Many[Contradiction] = Field(default_factory=list)

    def evidence_ids(self) -> Iterator[str]:
        """Yields the ids of the nodes that the event rests on."""
        yield from self.suspects
        for overview in self.drawn:
            yield from overview.sources
        for repeat in self.repeats:
            yield from (repeat.of, repeat.by)
        for contradiction in self.contradictions:
            yield from (contradiction.old, contradiction.new)

    def needed_ids(self) -> Iterator[str]:
        yield from (*super().needed_ids(), *self.evidence_ids())
