"""What reads return. A field that a newer server adds is ignored by an older client."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from treemem_schemas.fields import ClaimState, Outcome, TaskStatus
from treemem_schemas.position import Position


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Node(Result):
    """One version of a branch, an observation or a memory.

    `sources` are the nodes that it was drawn from, and `derived` those drawn from it. It was true from `at`
    to `valid_until`, which an observation has once something said in it has been superseded.
    """

    id: str
    parent_id: str | None
    path: str
    layer: str
    type: str
    text: str
    key: str | None
    tags: list[str]
    entities: list[str]
    metadata: dict[str, Any]
    task: str | None
    agent: str | None
    session: str | None
    role: str | None
    speaker: str | None
    source: str
    confidence: float
    importance: float
    pinned: bool
    sources: list[str]
    derived: list[str]
    confirmations: int
    superseded_by: str | None
    at: datetime
    valid_until: datetime | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    accessed_at: datetime | None
    access_count: int
    version: int
    position: Position
    status: str
    weight: float


class Hit(Node):
    """A recalled node. The shares in `why` add up to `score`.

    `passage` is what matched of a long text, and `repeats` counts the other nodes that say the same.
    """

    score: float
    why: dict[str, float]
    space: str
    passage: str
    repeats: int


class Context(Result):
    """What an agent should know to answer a query. `nodes` are those in `text`.

    `notices` say what it had to do without: a model, or room for a constraint.
    """

    text: str
    nodes: list[Node]
    tokens: int
    notices: list[str]


class Task(Result):
    """A task, at the stage that counts for the agent that asked."""

    name: str
    status: TaskStatus
    stage: str | None
    created_at: datetime
    updated_at: datetime


class Snapshot(Result):
    """A position at which a task was marked, and the stage that it was in."""

    task: str
    name: str | None
    stage: str | None
    position: Position
    time: datetime


class ClaimStatus(Result):
    """Who holds a claim, and what became of its effect."""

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


class Recovery(Result):
    """What an agent needs to go on with a task.

    `text` is for the prompt, and `nodes` are those in it. `skipped` counts the task's other nodes by cause.
    `checks` says whether the nodes are `complete`, the `stage` is right and the `weights` are in order.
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


class EventRecord(Result):
    """An event, without its content, and how it ended. `error` is the code of the error behind `reason`."""

    id: str
    type: str
    position: Position
    time: datetime
    agent: str | None
    release: str | None
    token_id: str | None
    subject: str | None
    outcome: Outcome
    error: str | None
    reason: str | None


class Erasure(Result):
    """The erasure of the node `id`, or of the whole space. It is `done` once the log's copies are gone."""

    id: str | None
    position: Position
    time: datetime
    done: bool


class Flag(Result):
    """Something to look into: a `burst` of writes by the `subject`, or a `dominant` node of low trust."""

    kind: Literal["burst", "dominant"]
    space: str
    subject: str | None
    detail: str
    time: datetime


class Reverted(Result):
    """A node as it is, and as a revert leaves it."""

    before: Node
    after: Node


class Reversal(Result):
    """What a revert of `events` writes changes. `left` are the nodes that others have written since."""

    events: int
    changes: list[Reverted]
    left: list[Node]
    position: Position | None


class Purged(Result):
    refill: dict[str, Any] | None


class Appended(Result):
    """The log has the event. `id` is that of the node it is about."""

    id: str | None
    position: Position


class Digested(Result):
    digest: str


class Settled(Result):
    position: Position | None


class Problem(Result):
    error: str
    message: str


T = TypeVar("T")


class Page(Result, Generic[T]):
    """Some of the matches. Ask again with `cursor` until it is null."""

    items: list[T]
    cursor: str | None = None


class Hits(Page[Hit]):
    """`notices` say what recall had to do without."""

    notices: list[str]
