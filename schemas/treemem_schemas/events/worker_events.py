"""Declares the events in which workers record their results.

The fold applies each one whole or not at all, so a replay needs no rule and no model.
"""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from treemem_schemas import ids
from treemem_schemas.data import Data, ExtractedContent, ExtractedContentV2
from treemem_schemas.fields import Many, Model, Name, NodeId, NodeType, Share, Source, Time, TreePath, Version
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type

Job = Literal["facts", "progress"]


class ExtractedNode(Model):
    """Describes a node made from others, or a new version of a node that is among the event's origins."""

    id: NodeId
    type: NodeType
    path: TreePath
    source: Source
    sources: Many[NodeId] = Field(min_length=1, description="The last gives the node its agent and session.")
    confidence: Share = 1.0
    pending: bool = False
    at: Time
    said_at: Time | None = None
    expires_at: Time | None = None


class Repeat(Model):
    """Says that the node `by` repeats what the memory `of` says."""

    of: NodeId
    by: NodeId
    at: Time | None = Field(default=None, description="Since when it has been true, if that is earlier.")


class Replacement(Model):
    """Says that `new` supersedes `old`, which stopped being true `at` that time.

    If `new` is pending, the replacement waits for its approval.
    """

    old: NodeId
    new: NodeId
    at: Time


class WorkerResult(Data):
    """The base of workers' results. `drawn` is the stored name for the nodes that the worker extracted."""

    drawn: Many[ExtractedNode] = Field(default_factory=list)
    repeats: Many[Repeat] = Field(default_factory=list)
    content: ExtractedContent | None

    def needed_ids(self) -> Iterator[str]:
        for node in self.drawn:
            yield from (node.id, *ids.branch_ids(node.path))
        for repeat in self.repeats:
            yield from (repeat.of, repeat.by)


@event_type("treemem.extracted.v1", scope="internal", text_limit=None, masked=False, background=True)
class Extracted(WorkerResult):
    """Records what a worker extracted from the writes `after` one position and `through` another, if any."""

    job: Job
    after: Position | None = Field(default=None, description="Rejects the event if the job has moved on.")
    through: Position
    replacements: Many[Replacement] = Field(default_factory=list)
    discarded: Many[NodeId] = Field(default_factory=list, description="Summaries with nothing left to tell.")
    helped: Many[NodeId] = Field(default_factory=list, description="Nodes used by a task that succeeded.")
    hindered: Many[NodeId] = Field(default_factory=list, description="Nodes used by a task that failed.")

    def needed_ids(self) -> Iterator[str]:
        yield from (*super().needed_ids(), *self.discarded, *self.helped, *self.hindered)
        for replacement in self.replacements:
            yield from (replacement.old, replacement.new)


class ExtractedNodeV2(ExtractedNode):
    """Describes a node made from others, or a new version of one, and says how much it matters."""

    importance: Share | None = Field(default=None, description="By default 0.5, or what the node has.")
    quoted: Many[NodeId] = Field(
        default_factory=list, description="Turns that only lent it words. Erasing one of them erases it."
    )


class Change(Model):
    """Says that the later node `new` probably changes `old`. Each may be a memory or a turn.

    The fold passes over it if `new` is less trusted than `old`, or if `old` has been confirmed since.
    """

    old: NodeId
    new: NodeId


class Forgetting(Model):
    """Says that the node `id` is forgotten because the user's turn `by` asked for that.

    The fold passes over it if that turn has been obeyed and then restored, so that a `restore` lasts.
    """

    id: NodeId
    by: NodeId


@event_type("treemem.extracted.v2", scope="internal", text_limit=None, masked=False, background=True)
class ExtractedV2(Extracted):
    """Records what a worker extracted, with probable changes, categories and requests to forget."""

    extractor: Name | None = Field(default=None, description="The name and version of what read the turns.")
    restarted: Position | None = Field(
        default=None, description="The space's last restart of extraction. A later one rejects the facts."
    )
    drawn: Many[ExtractedNodeV2] = Field(default_factory=list)  # type: ignore[assignment]
    changes: Many[Change] = Field(default_factory=list)
    forgotten: Many[Forgetting] = Field(default_factory=list)
    content: ExtractedContentV2 | None

    def needed_ids(self) -> Iterator[str]:
        yield from super().needed_ids()
        for node in self.drawn:
            yield from node.quoted
        for change in self.changes:
            yield from (change.old, change.new)
        for forgetting in self.forgotten:
            yield from (forgetting.id, forgetting.by)


@event_type("treemem.extraction_restarted.v1", scope="write", route="extract_again")
class ExtractionRestarted(Data):
    """Offers the space's active turns and stored memories to the extraction of facts again, in order."""


@event_type("treemem.tended.v1", scope="internal", text_limit=None, masked=False, background=True)
class Tended(WorkerResult):
    """Records what upkeep did to a space.

    An archived node that is a source of one of the new summaries, in `drawn`, is absorbed by that summary.
    """

    seen: Position = Field(description="Rejects the event if a node that it removes has changed since.")
    tasks: Many[Name] = Field(default_factory=list, description="The tasks of the nodes that it removes.")
    archived: Many[NodeId] = Field(default_factory=list)
    purged: Many[NodeId] = Field(default_factory=list)
    old_versions: dict[NodeId, Version] = Field(
        default_factory=dict, description="A node's versions below this lose their content."
    )
    old_snapshots: dict[Name, Position] = Field(
        default_factory=dict, description="A task's snapshots before this are dropped."
    )

    def needed_ids(self) -> Iterator[str]:
        yield from (*super().needed_ids(), *self.archived, *self.purged, *self.old_versions)
        yield from (ids.branch_id(ids.task_path(task)) for task in self.tasks)
