"""Defines the requests and replies about tasks, their snapshots and their claims."""

from datetime import datetime
from typing import Any

from pydantic import Field

from treemem_schemas.api.common import Budget, Read, Result
from treemem_schemas.api.nodes import Node
from treemem_schemas.api.plans import Step
from treemem_schemas.fields import ClaimState, Name, TaskStatus
from treemem_schemas.position import Position


class Task(Result):
    """Describes a task. `stage` is the stage that applies to the agent that asked."""

    name: str
    status: TaskStatus
    stage: str | None
    created_at: datetime
    updated_at: datetime


class Snapshots(Read):
    """Asks for the snapshots of one task, or of every task."""

    task: Name | None = None


class Snapshot(Result):
    """Describes a position at which a task was marked, and the stage that it was in."""

    task: str
    name: str | None
    stage: str | None
    position: Position
    time: datetime


class GetClaim(Read):
    """Asks for the status of one claim."""

    task: Name
    key: Name
    attempt: Name | None = Field(default=None, description="The asker's attempt, which decides `won`.")


class ClaimStatus(Result):
    """Says who owns a claim, and what became of its effect."""

    task: str
    key: str
    won: bool
    state: ClaimState
    owner: str | None
    effect_key: str
    expires_at: datetime
    position: Position
    result: Any
    reason: str | None


class Resume(Read):
    """Asks for what an agent needs to go on with a task, in at most `budget` tokens."""

    task: Name
    budget: Budget = 1500
    trace: bool = Field(default=False, description="Also lists each node that was read or skipped.")


class TracedNode(Result):
    """Says what `resume` did with one node. `outcome` is `read`, or else the reason that it was skipped."""

    id: str
    type: str
    weight: float
    outcome: str


class Recovery(Result):
    """Holds what an agent needs to go on with a task.

    `text` is for the prompt, and `nodes` are the nodes that appear in it. `skipped` counts the task's other
    nodes by the reason that they were left out. `checks` says whether the nodes are `complete`, whether the
    `stage` is right, and whether the `weights` are in order.

    `steps` is the whole plan. `next_step` is its first leaf that is `doing`, or else the first that is
    `failed` or `todo`. `current_step` is the one that the asking agent is doing. `trace` is
    filled on request.
    """

    task: str
    status: TaskStatus
    stage: str | None
    text: str
    tokens: int
    nodes: list[Node]
    claims: list[ClaimStatus]
    checks: dict[str, bool]
    read: int
    skipped: dict[str, int]
    snapshot: Snapshot | None
    changed_since_snapshot: int
    position: Position
    steps: list[Step] = Field(default_factory=list)
    next_step: Step | None = None
    current_step: Step | None = None
    trace: list[TracedNode] | None = None
