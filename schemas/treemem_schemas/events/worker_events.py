"""The results of workers. Each is applied whole or not at all, so that a replay needs no rule or model."""

from typing import Literal

from pydantic import Field

from treemem_schemas import ids
from treemem_schemas.data import Data, MemoryContent
from treemem_schemas.fields import (
    Json,
    Many,
    Model,
    Name,
    NodeId,
    NodeType,
    Role,
    Share,
    Source,
    Text,
    Time,
    TreePath,
    Version,
)
from treemem_schemas.position import Position

Job = Literal["facts", "progress"]


class ExtractedNode(Model):
    """A node made from others, or a new version of one that is among the origins."""

    id: NodeId
    type: NodeType
    path: TreePath
    source: Source
    sources: Many[NodeId] = Field(min_length=1, description="The last gives it its agent and session.")
    confidence: Share = 1.0
    pending: bool = False
    at: Time
    said_at: Time | None = None
    expires_at: Time | None = None


class Repeat(Model):
    """The node `by` says again what the memory `of` does."""

    of: NodeId
    by: NodeId
    at: Time | None = Field(default=None, description="Since when it has been true, if that is earlier.")


class Replacement(Model):
    """`old` stopped being true `at` that time. If `new` is pending, this waits for its approval."""

    old: NodeId
    new: NodeId
    at: Time


class NodeContent(MemoryContent):
    speaker: Text | None = None
    state: Json = Field(default=None, description="What the next extraction goes on from.")


class ExtractedContent(Model):
    nodes: dict[NodeId, NodeContent] = Field(default_factory=dict)


class WorkerResult(Data):
    drawn: Many[ExtractedNode] = Field(default_factory=list)
    repeats: Many[Repeat] = Field(default_factory=list)
    content: ExtractedContent | None


class Extracted(WorkerResult):
    """What a worker made of all that was written after one position, up to another. It may be nothing."""

    TYPE = "treemem.extracted.v1"

    job: Job
    after: Position | None = Field(default=None, description="Rejects the event if the job has moved on.")
    through: Position
    replacements: Many[Replacement] = Field(default_factory=list)
    discarded: Many[NodeId] = Field(default_factory=list, description="Summaries with nothing left to tell.")
    helped: Many[NodeId] = Field(default_factory=list, description="Used by a task that succeeded.")
    hindered: Many[NodeId] = Field(default_factory=list, description="Used by a task that failed.")


class Tended(WorkerResult):
    """What upkeep did to a space. A node that is archived as the source of one `drawn` is absorbed by it."""

    TYPE = "treemem.tended.v1"

    seen: Position = Field(description="Rejects the event if a node that it takes has changed since.")
    tasks: Many[Name] = Field(default_factory=list, description="Those of the nodes that it takes.")
    archived: Many[NodeId] = Field(default_factory=list)
    purged: Many[NodeId] = Field(default_factory=list)
    old_versions: dict[NodeId, Version] = Field(
        default_factory=dict, description="A node's versions below this lose their content."
    )
    old_snapshots: dict[Name, Position] = Field(
        default_factory=dict, description="A task's snapshots before this are dropped."
    )


class Put(Model):
    """A node as it is to be. It is `like` itself, or like the node of which it is a new copy."""

    id: NodeId
    like: NodeId
    carries: bool = Field(description="Whether its content is in the event, and not that node's.")
    type: NodeType
    path: TreePath
    status: Literal["active", "pending", "quarantined", "superseded", "archived", "discarded"]
    screening: Literal["held", "approved"] | None = None
    agent: Name | None
    session: Name | None
    role: Role | None
    source: Source
    confidence: Share
    importance: Share
    pinned: bool
    stated: Position | None
    sources: Many[NodeId]
    confirmations: Version
    supersedes: Many[NodeId]
    superseded_by: NodeId | None
    merged: bool
    at: Time
    said_at: Time | None
    valid_until: Time | None
    expires_at: Time | None


class Undone(Data):
    """The difference that a rewind or a fork makes to a `task`, or that a revert makes to any nodes."""

    TYPE = "treemem.undone.v1"

    task: Name | None = None
    stage: Name | None = None
    forked_from: Name | None = None
    claims: Many[Name] = Field(
        default_factory=list, description="The keys of the claims that a fork inherits."
    )
    puts: Many[Put] = Field(default_factory=list)
    content: ExtractedContent | None

    def subject(self, event_id: str) -> str | None:
        return ids.branch_id(ids.task_path(self.task, self.stage)) if self.task else None
