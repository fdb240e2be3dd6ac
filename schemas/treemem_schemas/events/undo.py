"""Declares the events that a rewind, a fork or a revert appends."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import Field

from treemem_schemas import fields, ids
from treemem_schemas.data import Data, ExtractedContent, ExtractedContentV2
from treemem_schemas.events.envelope import UtcOffset
from treemem_schemas.events.tasks import AboutTask
from treemem_schemas.position import Position
from treemem_schemas.registry import event_type


class Put(fields.Model):
    """Describes a node as it is to be.

    `like` names the node that supplies every other field: the node itself, or the original of a new copy.
    """

    id: fields.NodeId
    like: fields.NodeId
    carries: bool = Field(description="Whether the content is in the event. Otherwise it is that of `like`.")
    type: fields.NodeType
    path: fields.TreePath
    status: Literal["active", "pending", "quarantined", "superseded", "archived", "discarded"]
    screening: Literal["held", "approved"] | None = None
    agent: fields.Name | None
    session: fields.Name | None
    role: fields.Role | None
    source: fields.Source
    confidence: fields.Share
    importance: fields.Share
    pinned: bool
    stated: Position | None
    sources: fields.Many[fields.NodeId]
    confirmations: fields.Version
    supersedes: fields.Many[fields.NodeId]
    superseded_by: fields.NodeId | None
    merged: bool
    at: fields.Time
    said_at: fields.Time | None
    valid_until: fields.Time | None
    expires_at: fields.Time | None

    def node_fields(self) -> dict[str, Any]:
        """Returns the fields that it gives the node."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_OF_THE_NODE}


class PutV2(Put):
    """Describes a node as it is to be, with its zone, its links to later nodes, and what hides it."""

    utc_offset: UtcOffset | None
    changers: fields.Many[fields.NodeId]
    hidden_by: fields.Many[fields.NodeId]
    hidden_status: fields.Status | None
    obeyed: bool


class PutV3(PutV2):
    """Describes a node as it is to be, with the step that it hangs from and its own place in a plan."""

    parent_id: fields.NodeId
    step_number: fields.StepNumber | None
    step_status: fields.StepStatus | None
    step_result: fields.NodeId | None


_NOT_OF_THE_NODE = ("id", "like", "carries")
PUT_NODE_FIELDS = [name for name in PutV3.model_fields if name not in _NOT_OF_THE_NODE]
"""The fields of a node that a `PutV3` sets."""


@event_type("treemem.undone.v1", scope="internal", text_limit=None, masked=False)
class Undone(Data):
    """Records the changes that a rewind or a fork makes to a `task`, or that a revert makes to any nodes."""

    task: fields.Name | None = None
    stage: fields.Name | None = None
    forked_from: fields.Name | None = None
    claims: fields.Many[fields.Name] = Field(
        default_factory=list, description="The keys of the claims a fork inherits."
    )
    puts: fields.Many[Put] = Field(default_factory=list)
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


@event_type("treemem.undone.v2", scope="internal", text_limit=None, masked=False)
class UndoneV2(Undone):
    """Records a rewind, a fork or a revert that changes more of a node than the first version can say."""

    puts: fields.Many[PutV2] = Field(default_factory=list)  # type: ignore[assignment]
    content: ExtractedContentV2 | None


@event_type("treemem.undone.v3", scope="internal", text_limit=None, masked=False)
class UndoneV3(UndoneV2):
    """Records a rewind, a fork or a revert that changes a plan, or a node that hangs from a step."""

    puts: fields.Many[PutV3] = Field(default_factory=list)  # type: ignore[assignment]


UNDONE_TYPES = (Undone.TYPE, UndoneV2.TYPE, UndoneV3.TYPE)


class TaskPhase(fields.Model):
    """Holds the part of a task that `stage` and `finish` change."""

    status: fields.TaskStatus
    finished: Position | None
    stage: fields.Name | None
    agent_stages: dict[fields.Name, fields.Name]


@event_type("treemem.task_reverted.v1", scope="internal")
class TaskReverted(AboutTask):
    """Records that a revert has undone some of the events that staged or finished a task."""

    undone: fields.Many[Position]
    seen: Position = Field(description="A lesson that was drawn from the task after this is discarded.")
    before: TaskPhase = Field(description="Rejects the event if the task is no longer in this phase.")
    after: TaskPhase
    helped: fields.Many[fields.NodeId] = Field(default_factory=list, description="They lose their credit.")
    hindered: fields.Many[fields.NodeId] = Field(default_factory=list, description="They lose their blame.")

    def needed_ids(self) -> Iterable[str]:
        return ids.branch_ids(ids.task_path(self.task, self.after.stage))
