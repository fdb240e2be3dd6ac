"""Defines the state that a space's events fold to, and the changes that a handler may return.

The fields of the records are stored as columns, and most are hashed into the digest, so their names stay.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

Content = dict[str, Any]
_NOT_FACTS = ("summary", "experience", "branch")
_LAYER_OF_TYPE = {"observation": "observation", "goal": "plan", "summary": "plan", "experience": "plan"}


def layer_of(node_type: str) -> str:
    """Returns the layer of the tree that nodes of a type belong to."""
    return _LAYER_OF_TYPE.get(node_type, "memory")


@dataclass(slots=True)
class NodeState:
    """Holds one version of a node. The fold never looks inside `content`, which is None if there is none."""

    id: str
    parent_id: str | None
    path: str
    layer: str
    type: str
    task: str | None
    source: str
    # When it became true.
    at: datetime
    created_at: datetime
    updated_at: datetime
    created_position: Position
    # The position of the last event that changed it.
    position: Position
    key: str | None = None
    agent: str | None = None
    session: str | None = None
    role: str | None = None
    confidence: float = 1.0
    importance: float = 0.5
    pinned: bool = False
    # The position at which a writer gave the text that extraction is to read. It is None for a node that
    # extraction made, and for an observation written with `extract=False`.
    stated: Position | None = None
    # The nodes that this one was extracted from, or that its writer cited.
    sources: list[str] = field(default_factory=list)
    # The nodes that any version of this one was copied from. Erasing one of them erases this node too.
    origins: list[str] = field(default_factory=list)
    # How many times it has been repeated.
    confirmations: int = 0
    supersedes: list[str] = field(default_factory=list)
    superseded_by: str | None = None
    # Whether it was superseded as a duplicate, rather than as outdated.
    merged: bool = False
    # The later nodes that probably change it, in the order in which they were linked.
    changers: list[str] = field(default_factory=list)
    # The last of the `changers` that still stands. Only `change_links.settle` sets it.
    changed_by: str | None = None
    # The zone in which its writer gave `at`, in minutes east of UTC. It is None if the writer gave no zone.
    utc_offset: int | None = None
    # When it was last said, if that is later than `at`.
    said_at: datetime | None = None
    valid_until: datetime | None = None
    expires_at: datetime | None = None
    version: int = 1
    # The highest version number used. It is above `version` when a backdated statement took a number and
    # went straight into the history.
    last_version: int = 1
    status: str = "active"
    # Set once its text has been quarantined: `held` through every later status, until it is `approved`.
    screening: str | None = None
    # While it is discarded: the forgotten nodes that hide it, with its own id if it was forgotten itself.
    # It is empty if the node was discarded in any other way, or by the first version of `forget`.
    hidden_by: list[str] = field(default_factory=list)
    # The status that it had when `hidden_by` began to hide it.
    hidden_status: str | None = None
    # Whether it is a turn whose request to forget has been carried out. A request is carried out only once.
    obeyed: bool = False
    # The node that a fork copied it from.
    copy_of: str | None = None
    archived_at: datetime | None = None
    # The summary that replaced it when it was archived.
    absorbed_by: str | None = None
    # Set if it is a summary that consolidation wrote: `current`, or `withdrawn` once a source has changed.
    overview: str | None = None
    # If it is a step of its task's plan: its number, such as "2.1". A step that has left the plan has none.
    step_number: str | None = None
    # If it is or was a step: its status as it was last marked, and the node that holds that mark's result.
    step_status: str | None = None
    step_result: str | None = None
    # The position at which upkeep dropped its content. The log still has that content.
    purged: Position | None = None
    content: Content | None = None

    @property
    def is_extracted(self) -> bool:
        """Returns whether it is a fact that was extracted from its sources, and not reworded since."""
        is_fact = self.layer != "observation" and self.type not in _NOT_FACTS and not self.step_status
        return is_fact and not self.stated

    @property
    def is_step(self) -> bool:
        """Returns whether it is a step of its task's plan, or once was."""
        return self.step_status is not None

    @property
    def is_hidden(self) -> bool:
        """Returns whether it is discarded on account of the nodes in `hidden_by`."""
        return self.status == "discarded" and bool(self.hidden_by)

    @property
    def last_said(self) -> datetime:
        """Returns the last time at which anyone said it."""
        return self.said_at or self.at


@dataclass(slots=True)
class Usage:
    """Records how a node has been read, rated and cited. Changing it makes no new version of the node."""

    id: str
    accessed_at: datetime | None = None
    access_count: int = 0
    useful: int = 0
    irrelevant: int = 0
    outdated: int = 0
    # The latest few tasks that it was read for.
    tasks: list[str] = field(default_factory=list)
    # The number of tasks that used it and succeeded, less the number that failed.
    credit: int = 0
    # Every node that has ever had this one as a source or an origin.
    derived: list[str] = field(default_factory=list)
    # Every node that this one has ever had as a source or an origin.
    inputs: list[str] = field(default_factory=list)
    # Every node that has ever had this one among its `changers`.
    changes: list[str] = field(default_factory=list)
    # Every overview that has ever had this one as a source.
    overviews: list[str] = field(default_factory=list)
    # What upkeep's review has found about it, as findings.py describes.
    findings: dict[str, Any] | None = None
    # The position of the last erasure that reached it.
    erased: Position | None = None
    # Upkeep has dropped the content of its versions below this one.
    emptied_below: int = 1


@dataclass(slots=True)
class TaskState:
    """Holds a task. It has the id of its branch, and `snapshot` is the position of its latest snapshot."""

    id: str
    name: str
    created_at: datetime
    updated_at: datetime
    status: str = "open"
    stage: str | None = None
    agent_stages: dict[str, str] = field(default_factory=dict)
    # The ids of its plan's steps, in reading order.
    steps: list[str] = field(default_factory=list)
    # The steps that are being done, latest last, each with its agent's name or else "".
    doing: dict[str, str] = field(default_factory=dict)
    node_count: int = 0
    finished: Position | None = None
    snapshot: Position | None = None

    def stage_of(self, agent: str | None) -> str | None:
        """Returns the stage that an agent set for itself, or else the stage that was set last."""
        return self.agent_stages.get(agent or "", self.stage)

    def step_of(self, agent: str | None) -> str | None:
        """Returns the id of the step that an agent began last, or else of one that a nameless writer began.

        A writer with no name of its own follows every agent.
        """
        if not self.doing:
            return None
        latest = {doer: step_id for step_id, doer in self.doing.items()}
        return latest.get(agent or "") or latest.get("") or (None if agent else next(reversed(self.doing)))


@dataclass(slots=True)
class ClaimState:
    """Holds a claim on an outside effect. `effect_key` stays the same when a failed claim is won again."""

    id: str
    task: str
    key: str
    owner: str | None
    attempt: str
    effect_key: str
    expires_at: datetime
    position: Position
    state: str = "held"
    content: Content | None = None

    def state_at(self, now: datetime) -> str:
        """Returns the state at a time. A claim whose lease has run out before it ended is `in_doubt`."""
        return "in_doubt" if self.state == "held" and now >= self.expires_at else self.state


@dataclass(slots=True)
class SnapshotState:
    """Marks a position in a task's life, with the stage and the number of nodes that it had there."""

    position: Position
    task: str
    name: str | None
    stage: str | None
    node_count: int
    time: datetime


@dataclass(slots=True)
class JournalLine:
    """Records how one event ended. `first` marks the earliest of the events that share an id."""

    position: Position
    id: str
    first: bool
    type: str
    time: datetime
    agent: str | None
    release: str | None
    task: str | None
    subject: str | None
    outcome: str
    token_id: str | None = None
    error: str | None = None
    reason: str | None = None


@dataclass(slots=True)
class SpaceState:
    """Holds what belongs to a space as a whole.

    `clock` is the latest append time so far, so a space's time never runs backwards. A space is *parked* at
    an event that cannot be folded, and nothing after that event is applied until an operator acts.
    """

    tenant: str
    name: str
    position: Position | None = None
    clock: datetime | None = None
    parked_at: Position | None = None
    parked_reason: str | None = None
    # Running totals, such as `status:active`, `outcome:applied` and `verdict:useful`.
    counts: Counter[str] = field(default_factory=Counter)
    # For each kind of extraction, the position up to which it is done.
    extracted: dict[str, str] = field(default_factory=dict)
    # The position at which the extraction of facts was last told to start again from the beginning.
    restarted: Position | None = None
    # The position at which the whole space was last erased.
    reset: Position | None = None
    # The position of the last event that calls for erased content to be scrubbed from the log.
    scrub: Position | None = None


@dataclass(slots=True, kw_only=True)
class TaskCensus:
    """Counts all of a task's nodes but its branches: by status, and against its latest snapshot."""

    statuses: Counter[str]
    before_snapshot: int = 0
    changed_since_snapshot: int = 0


@dataclass(slots=True)
class Tree:
    """Holds a whole space, or just the part of it that a batch of events needs.

    Handlers look records up in the dicts, by id, and never read the lists. The fold replaces a record
    rather than editing it, so the store can tell what changed by comparing identities.
    """

    space: SpaceState
    nodes: dict[str, NodeState] = field(default_factory=dict)
    usage: dict[str, Usage] = field(default_factory=dict)
    tasks: dict[str, TaskState] = field(default_factory=dict)
    claims: dict[str, ClaimState] = field(default_factory=dict)
    # The first journal line of each event id, by which duplicates are known.
    seen: dict[str, JournalLine] = field(default_factory=dict)
    history: list[NodeState] = field(default_factory=list)
    snapshots: list[SnapshotState] = field(default_factory=list)
    journal: list[JournalLine] = field(default_factory=list)
    # In a partial tree, the ids that have been looked for in the store. It is None in a whole tree.
    looked_up: set[str] | None = None
    # In a partial tree, the deletions of history and snapshots that the store must run in SQL.
    deletions: list["Deletion"] = field(default_factory=list)
    # In a reader's tree, the census of each task of which only a selection was loaded, by the task's name.
    censuses: dict[str, TaskCensus] = field(default_factory=dict)
    # The policy by which readers weigh the nodes. The fold never reads it.
    policy: Policy | None = None
    # While `fold` runs on a partial tree, the function that loads more nodes into it.
    load: Callable[[set[str]], object] | None = None
    # While `fold` runs: for each document that it has rewritten, the derived nodes that have changed since.
    watched: dict[str, set[str]] = field(default_factory=dict)


@dataclass(slots=True)
class PastVersion:
    """Adds a version to a node's history."""

    node: NodeState


@dataclass(slots=True)
class Link:
    """Adds `other_id` to one of the lists of ids in a node's usage, unless it is there already."""

    node_id: str
    field: str
    other_id: str


@dataclass(slots=True)
class WatchDerived:
    """Starts a document's set in `Tree.watched` afresh, so that its next rewrite need not visit old facts."""

    document_id: str


@dataclass(slots=True)
class Increment:
    """Adds one to one of the space's `counts`."""

    name: str


@dataclass(slots=True)
class MoveCursor:
    """Records how far one kind of extraction has got."""

    job: str
    position: Position


@dataclass(slots=True)
class RestartExtraction:
    """Moves the cursor of the facts job back to the start of the space."""


@dataclass(slots=True)
class ClearHistory:
    """Drops the content of each node's past versions below a version. None, or 0, drops it from them all."""

    below: dict[str, int | None]


@dataclass(slots=True)
class DropSnapshots:
    """Drops a task's snapshots from before a position."""

    task: str
    before: Position


Record = NodeState | Usage | TaskState | ClaimState | SnapshotState
Deletion = ClearHistory | DropSnapshots
Change = Record | PastVersion | Link | WatchDerived | Increment | MoveCursor | RestartExtraction | Deletion
"""What a handler returns. A record replaces the one with the same id, or is added if there is none."""
