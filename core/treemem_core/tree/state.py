"""What a space's events add up to."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

Content = dict[str, Any]
_NOT_FACTS = ("summary", "experience", "branch")


@dataclass(slots=True, kw_only=True)
class NodeState:
    """One version of a node. `content` is opaque to the fold, and None when there is none."""

    id: str
    parent_id: str | None
    path: str
    layer: str
    type: str
    key: str | None = None
    task: str | None
    agent: str | None = None
    session: str | None = None
    role: str | None = None
    source: str
    confidence: float = 1.0
    importance: float = 0.5
    pinned: bool = False
    # Where a writer gave the text that extraction is to read. None for what extraction itself made.
    stated: Position | None = None
    sources: list[str] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    confirmations: int = 0
    supersedes: list[str] = field(default_factory=list)
    superseded_by: str | None = None
    # Whether it was superseded as a duplicate, and not as outdated.
    merged: bool = False
    at: datetime
    # When it was last said, where that is later than `at`.
    said_at: datetime | None = None
    valid_until: datetime | None = None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    version: int = 1
    # Above `version` when a late statement took a number and went straight into the history.
    last_version: int = 1
    created_position: Position
    position: Position
    status: str = "active"
    # If its text was quarantined: `held` through every later status until it is `approved`.
    screening: str | None = None
    copy_of: str | None = None
    archived_at: datetime | None = None
    # The summary that stands for it; and where it lost its content, which the log still has.
    absorbed_by: str | None = None
    purged: Position | None = None
    content: Content | None = None

    @property
    def is_extracted(self) -> bool:
        """Whether it is a fact that extraction drew from its sources, and that nobody has reworded since."""
        return not self.stated and self.layer != "observation" and self.type not in _NOT_FACTS

    @property
    def last_said(self) -> datetime:
        return self.said_at or self.at


@dataclass(slots=True, kw_only=True)
class Usage:
    """How a node has been read, rated and drawn on. Kept apart, so that none of that makes a new version."""

    id: str
    accessed_at: datetime | None = None
    access_count: int = 0
    useful: int = 0
    irrelevant: int = 0
    outdated: int = 0
    # The latest tasks that it was read for; and those that used it and succeeded, less those that failed.
    tasks: list[str] = field(default_factory=list)
    credit: int = 0
    # What has ever been drawn from it, and what it has ever been drawn from.
    derived: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    erased: Position | None = None
    emptied_below: int = 1


@dataclass(slots=True, kw_only=True)
class TaskState:
    id: str
    name: str
    status: str = "open"
    stage: str | None = None
    agent_stages: dict[str, str] = field(default_factory=dict)
    node_count: int = 0
    finished: Position | None = None
    snapshot: Position | None = None
    created_at: datetime
    updated_at: datetime

    def stage_of(self, agent: str | None) -> str | None:
        return self.agent_stages.get(agent or "", self.stage)


@dataclass(slots=True, kw_only=True)
class ClaimState:
    id: str
    task: str
    key: str
    owner: str | None
    attempt: str
    effect_key: str
    state: str = "held"
    expires_at: datetime
    position: Position
    content: Content | None = None

    def state_at(self, now: datetime) -> str:
        return "in_doubt" if self.state == "held" and now >= self.expires_at else self.state


@dataclass(slots=True, kw_only=True)
class SnapshotState:
    position: Position
    task: str
    name: str | None
    stage: str | None
    node_count: int
    time: datetime


@dataclass(slots=True, kw_only=True)
class JournalLine:
    """How one event ended. `first` marks the earliest event with its id."""

    position: Position
    id: str
    first: bool
    type: str
    time: datetime
    agent: str | None
    release: str | None
    token_id: str | None = None
    task: str | None
    subject: str | None
    outcome: str
    error: str | None = None
    reason: str | None = None


@dataclass(slots=True, kw_only=True)
class SpaceState:
    """`clock` is the latest append time so far, so a space's time never runs backwards."""

    tenant: str
    name: str
    position: Position | None = None
    clock: datetime | None = None
    parked_at: Position | None = None
    parked_reason: str | None = None
    counts: Counter[str] = field(default_factory=Counter)
    # For each kind of extraction, the position up to which it is done.
    extracted: dict[str, str] = field(default_factory=dict)
    # Where all of it was last erased; and the last event for whose sake its log has to be scrubbed.
    reset: Position | None = None
    scrub: Position | None = None


@dataclass(slots=True)
class Tree:
    """A whole space, or just the part of it that some events need.

    The fold looks things up in the dicts, by id, and only ever appends to the lists. Of a part, `sought`
    holds the ids that have been looked for in the store.
    """

    space: SpaceState
    nodes: dict[str, NodeState] = field(default_factory=dict)
    usage: dict[str, Usage] = field(default_factory=dict)
    tasks: dict[str, TaskState] = field(default_factory=dict)
    claims: dict[str, ClaimState] = field(default_factory=dict)
    seen: dict[str, JournalLine] = field(default_factory=dict)
    history: list[NodeState] = field(default_factory=list)
    snapshots: list[SnapshotState] = field(default_factory=list)
    journal: list[JournalLine] = field(default_factory=list)
    looked_up: set[str] | None = None
    # Of a part: what is to be done to the stored past, which it does not hold.
    deletions: list["ClearHistory | DropSnapshots"] = field(default_factory=list)
    # For those who weigh its nodes. The fold never reads it.
    policy: Policy | None = None


@dataclass(slots=True)
class Past:
    """A version that goes into a node's history."""

    node: NodeState


@dataclass(slots=True)
class Cursor:
    """How far one kind of extraction has got."""

    job: str
    position: Position


@dataclass(slots=True)
class ClearHistory:
    """Nodes whose past versions lose their content: all of them, or those below a version."""

    below: dict[str, int | None]

    def takes(self, past: NodeState) -> bool:
        return past.id in self.below and past.version < (self.below[past.id] or past.version + 1)


@dataclass(slots=True)
class DropSnapshots:
    """A task's snapshots before a position are dropped."""

    task: str
    before: Position


Change = (
    NodeState | Past | Usage | TaskState | ClaimState | SnapshotState | Cursor | ClearHistory | DropSnapshots
)
