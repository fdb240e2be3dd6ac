"""The events. All that can be erased sits under `content`; outcomes rest on the other fields alone."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from treemem_schemas import ids
from treemem_schemas.data import ClaimContent, MemoryContent, ObservationContent, UpdateContent
from treemem_schemas.data import Data as Data
from treemem_schemas.events.worker_events import Extracted as Extracted
from treemem_schemas.events.worker_events import NodeContent
from treemem_schemas.events.worker_events import Tended as Tended
from treemem_schemas.events.worker_events import Undone as Undone
from treemem_schemas.fields import (
    Many,
    Model,
    Name,
    NodeId,
    NodeType,
    Role,
    Seconds,
    Share,
    Source,
    Tenant,
    Time,
    TreePath,
    Verdict,
    Version,
)
from treemem_schemas.position import Position

LEASE_SECONDS = 300.0


class Envelope(Model):
    """A CloudEvents 1.0 event. Other attributes, such as `time` or `traceparent`, are allowed and unused."""

    model_config = ConfigDict(extra="ignore")

    specversion: Literal["1.0"]
    id: Name = Field(description="Unique in its space. A later event with the same id is a duplicate.")
    source: Name
    type: str = Field(pattern=r"^treemem\.[a-z_.]{1,64}\.v[0-9]{1,6}$")
    tenant: Tenant
    space: Name
    agent: Name | None = None
    release: Name | None = None
    authid: Name | None = Field(
        default=None, description="The id of the token that wrote it; the API's to set."
    )
    data: Any = None


_INSTRUCTS = "Whether the text reads like an order to an agent. From a tool or the web, that quarantines it."


class FirstWritten(Model):
    """Where and when an imported event was first appended."""

    tenant: Tenant
    space: Name
    time: Time


class Timed(Data):
    """An event whose meaning rests on the log's time: a default `at`, a `ttl` or a lease."""

    first_written: FirstWritten | None = Field(
        default=None, description="Set by an import. Its time, if earlier, stands in for the log's."
    )


class Statement(Timed):
    """An event that makes a node, or a new version of the node that its key names."""

    task: Name | None = None
    key: Name | None = None
    version: Version | None = Field(default=None, description="The version to replace; 0 only creates.")
    ttl: Seconds | None = None
    at: Time | None = Field(default=None, description="When it became true; by default the log's time.")
    instructs: bool = Field(default=False, description=_INSTRUCTS)

    def scope(self) -> str:
        raise NotImplementedError

    def subject(self, event_id: str) -> str:
        return ids.keyed_id(self.scope(), self.key) if self.key else ids.unkeyed_id(event_id)


class Remembered(Statement):
    """Stores one memory."""

    TYPE = "treemem.remembered.v1"

    type: NodeType | None = None
    path: TreePath | None = None
    source: Source | None = None
    importance: Share | None = None
    confidence: Share = 1.0
    pinned: bool | None = None
    sources: Many[NodeId] = Field(default_factory=list)
    content: MemoryContent | None

    def scope(self) -> str:
        return ids.branch_path(self.task, self.path)


class Observed(Statement):
    """Stores a raw turn, a tool's result or a document."""

    TYPE = "treemem.observed.v1"

    session: Name | None = None
    role: Role = "user"
    source: Source | None = Field(default=None, description="By default, that of its role.")
    extract: bool = True
    content: ObservationContent | None

    def scope(self) -> str:
        return ids.task_path(self.task) if self.task else ids.session_path(self.session)


class AboutNode(Data):
    id: Name

    def subject(self, event_id: str) -> str:
        return self.id


class Edit(AboutNode):
    version: Version | None = Field(default=None, description="Rejects the event if the node has moved on.")


class Updated(Edit, Timed):
    """Makes a new version of a node, changing the fields that are given."""

    TYPE = "treemem.updated.v1"

    restates: bool = Field(
        default=True, description="Whether the text is new, which moves `at` to the log's time."
    )
    type: NodeType | None = None
    source: Source | None = None
    importance: Share | None = None
    confidence: Share | None = None
    pinned: bool | None = None
    ttl: Seconds | None = None
    at: Time | None = None
    instructs: bool = Field(default=False, description=_INSTRUCTS)
    content: UpdateContent | None


class Forgotten(Edit):
    """Discards a node, reversibly."""

    TYPE = "treemem.forgotten.v1"


class Restored(Edit, Timed):
    """Makes a forgotten, superseded, archived or expired node active again."""

    TYPE = "treemem.restored.v1"


class Refilled(Edit, Timed):
    """Gives a purged node its content back, from the log."""

    TYPE = "treemem.refilled.v1"

    restores: bool = Field(default=True, description="Whether it also makes the node active again.")
    content: NodeContent | None


class Approved(Edit):
    """Lets a pending or quarantined node in."""

    TYPE = "treemem.approved.v1"


class Erased(AboutNode):
    """Erases a node for good, with its versions, its copies, the turns it came from and what holds it."""

    TYPE = "treemem.erased.v1"


class ErasedAll(Data):
    """Erases for good all that the space held up to here."""

    TYPE = "treemem.erased_all.v1"


class Blanked(Data):
    """Stands in the archive for an event of a space that was erased. Its id is a hash of that event's."""

    TYPE = "treemem.blanked.v1"


class Rated(AboutNode):
    """Says whether a recalled node helped."""

    TYPE = "treemem.rated.v1"

    verdict: Verdict


class Accessed(Data):
    """Notes that reads returned these nodes, and how often."""

    TYPE = "treemem.accessed.v1"

    counts: dict[NodeId, Annotated[int, Field(ge=1, lt=2**31)]]
    task: Name | None = Field(default=None, description="The task that they were read for.")


class Exported(Data):
    """Notes, for the audit trail, that the space's `history` or `tree` was handed out."""

    TYPE = "treemem.exported.v1"

    what: Literal["history", "tree"]


class Imported(Data):
    """Notes that the import of a history has begun or, with `ended`, that all of it is in."""

    TYPE = "treemem.imported.v1"

    history: Name
    ended: bool = False


class SessionEnded(Data):
    """Says that a session is over, so that extraction waits for no more of its turns."""

    TYPE = "treemem.session_ended.v1"

    session: Name | None = None

    def subject(self, event_id: str) -> str:
        return ids.branch_id(ids.session_path(self.session))


class AboutTask(Data):
    task: Name

    def subject(self, event_id: str) -> str:
        return ids.branch_id(ids.task_path(self.task))


class Staged(AboutTask):
    """Moves a task to a stage, opening the task if need be."""

    TYPE = "treemem.staged.v1"

    name: Name

    def subject(self, event_id: str) -> str:
        return ids.branch_id(ids.task_path(self.task, self.name))


class Snapshotted(AboutTask):
    """Marks this position as a snapshot of a task."""

    TYPE = "treemem.snapshotted.v1"

    name: Name | None = None


class Finished(AboutTask):
    """Closes a task, which is then reflected on."""

    TYPE = "treemem.finished.v1"

    success: bool = True


class AboutClaim(AboutTask, Timed):
    key: Name
    attempt: Name = Field(description="A random id by which the claimant knows its own claim.")

    def subject(self, event_id: str) -> str:
        return ids.claim_id(self.task, self.key)


class Claimed(AboutClaim):
    """Asks for the right to cause an outside effect. The first in the log wins."""

    TYPE = "treemem.claimed.v1"

    lease: Seconds = LEASE_SECONDS


class ClaimEnded(AboutClaim):
    """Says how a claimed effect ended. Only a claim that failed can be won again."""

    TYPE = "treemem.claim_ended.v1"

    state: Literal["completed", "failed"]
    doubted: Position | None = Field(
        default=None, description="The claim's position, to end another's in doubt."
    )
    content: ClaimContent | None


class Skipped(Data):
    """An operator's order to reject the earlier event at a position, which frees the space that it parked."""

    TYPE = "treemem.skipped.v1"

    position: Position


KINDS: dict[str, type[Data]] = {
    kind.TYPE: kind
    for kind in (
        Remembered,
        Observed,
        Updated,
        Forgotten,
        Restored,
        Refilled,
        Approved,
        Erased,
        ErasedAll,
        Blanked,
        Rated,
        Accessed,
        Exported,
        Imported,
        SessionEnded,
        Staged,
        Snapshotted,
        Finished,
        Claimed,
        ClaimEnded,
        Extracted,
        Tended,
        Undone,
        Skipped,
    )
}


@dataclass(slots=True)
class Event:
    """A validated event. `data` is None when this release does not know its type or version."""

    id: str
    type: str
    tenant: str
    space: str
    agent: str | None
    release: str | None
    data: Data | None
    authid: str | None = None

    @property
    def key(self) -> str:
        return ids.stream_key(self.tenant, self.space)

    @property
    def subject(self) -> str | None:
        return self.data.subject(self.id) if self.data else None


@dataclass(slots=True)
class Entry:
    """An event where the log put it, with the broker's append time."""

    position: Position
    time: datetime
    event: Event
