"""Declares the event that a rewind, a fork or a revert appends."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from treemem_schemas import ids
from treemem_schemas.data import Data, ExtractedContent
from treemem_schemas.fields import (
    Many,
    Model,
    Name,
    NodeId,
    NodeType,
    Role,
    Share,
    Source,
    Time,
    TreePath,
    Version,
)
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type


class Put(Model):
    """Describes a node as it is to be.

    `like` names the node that supplies every other field: the node itself, or the original of a new copy.
    """

    id: NodeId
    like: NodeId
    carries: bool = Field(description="Whether the content is in the event. Otherwise it is that of `like`.")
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


PUT_NODE_FIELDS = [name for name in Put.model_fields if name not in ("id", "like", "carries")]
"""The fields of a node that a `Put` sets."""


@event_type("treemem.undone.v1", scope="internal", text_limit=None, masked=False)
class Undone(Data):
    """Records the changes that a rewind or a fork makes to a `task`, or that a revert makes to any nodes."""

    task: Name | None = None
    stage: Name | None = None
    forked_from: Name | None = None
    claims: Many[Name] = Field(default_factory=list, description="The keys of the claims a fork inherits.")
    puts: Many[Put] = Field(default_factory=list)
    content: ExtractedContent | None

    def subject(self, event_id: str) -> str | None:
        return ids.branch_id(ids.task_path(self.task, self.stage)) if self.task else None

    def paths(self) -> list[str]:
        """Returns the paths whose branches must exist once the event is applied."""
        stage = [ids.task_path(self.task, self.stage)] if self.task else []
        return [*(put.path for put in self.puts), *stage]

    def needed_ids(self) -> Iterator[str]:
        for path in set(self.paths()):
            yield from ids.branch_ids(path)
        for put in self.puts:
            yield from (put.id, put.like)

    def needed_claim_ids(self) -> list[str]:
        return [
            ids.claim_id(task, key) for task in (self.task, self.forked_from) if task for key in self.claims
        ]
