"""The results of workers. Each is applied whole or not at all, so that a replay needs no rule or model."""

from typing import Literal

from pydantic import Field

from treemem_schemas.data import Data, MemoryContent
from treemem_schemas.fields import (
    Json,
    Many,
    Model,
    NodeId,
    NodeType,
    Share,
    Source,
    Text,
    Time,
    TreePath,
)
from treemem_schemas.position import Position

Job = Literal["facts", "progress"]


class Drawn(Model):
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


class DrawnContent(MemoryContent):
    speaker: Text | None = None
    state: Json = Field(default=None, description="What the next extraction goes on from.")


class ExtractedContent(Model):
    nodes: dict[NodeId, DrawnContent] = Field(default_factory=dict)


class Extracted(Data):
    """What a worker made of all that was written after one position, up to another. It may be nothing."""

    TYPE = "treemem.extracted.v1"

    job: Job
    after: Position | None = Field(default=None, description="Rejects the event if the job has moved on.")
    through: Position
    drawn: Many[Drawn] = Field(default_factory=list)
    repeats: Many[Repeat] = Field(default_factory=list)
    replacements: Many[Replacement] = Field(default_factory=list)
    discarded: Many[NodeId] = Field(default_factory=list, description="Summaries with nothing left to tell.")
    helped: Many[NodeId] = Field(default_factory=list, description="Used by a task that succeeded.")
    hindered: Many[NodeId] = Field(default_factory=list, description="Used by a task that failed.")
    content: ExtractedContent | None
