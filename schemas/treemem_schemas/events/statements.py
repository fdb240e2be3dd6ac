"""Declares the events that store a memory or an observation, and the one that ends a session."""

from collections.abc import Iterable

from pydantic import Field

from treemem_schemas import fields, ids
from treemem_schemas.data import Data, Instructs, MemoryContent, StatedContent, Timed
from treemem_schemas.registry import event_type


class Statement(Timed):
    """The base of events that make a node, or a new version of the node that their key names."""

    task: fields.Name | None = None
    key: fields.Name | None = None
    version: fields.Version | None = Field(
        default=None, description="The version to replace; 0 only creates."
    )
    ttl: fields.Seconds | None = None
    at: fields.Time | None = Field(
        default=None, description="When it became true; by default the log's time."
    )
    instructs: Instructs = False

    def branch_path(self) -> str:
        """Returns the path of the branch within which the key is unique. It leaves a task's stage out."""
        raise NotImplementedError

    def subject(self, event_id: str) -> str:
        return ids.keyed_id(self.branch_path(), self.key) if self.key else ids.unkeyed_id(event_id)

    def needed_ids(self) -> Iterable[str]:
        return ids.branch_ids(self.branch_path())


@event_type("treemem.remembered.v1", scope="append", route="remember", screened=True, counts_in_bursts=True)
class Remembered(Statement):
    """Stores one memory."""

    type: fields.NodeType | None = None
    path: fields.TreePath | None = None
    source: fields.Source | None = None
    importance: fields.Share | None = None
    confidence: fields.Share = 1.0
    pinned: bool | None = None
    sources: fields.Many[fields.NodeId] = Field(default_factory=list)
    content: MemoryContent | None

    def branch_path(self) -> str:
        return ids.branch_path(self.task, self.path)

    def needed_ids(self) -> Iterable[str]:
        return [*super().needed_ids(), *self.sources]

    def known_source(self) -> str | None:
        # A key that is written again keeps its old source, which only the fold knows.
        return self.source or (None if self.key else "user")


class ObservationContent(StatedContent):
    """Holds the content of an observation."""

    speaker: fields.Text | None = None


@event_type(
    "treemem.observed.v1",
    scope="append",
    route="observe",
    text_limit="observation_bytes",
    screened=True,
    counts_in_bursts=True,
)
class Observed(Statement):
    """Stores a raw turn, a tool's result or a document."""

    session: fields.Name | None = None
    role: fields.Role = "user"
    source: fields.Source | None = Field(
        default=None, description="By default, the source that suits the role."
    )
    extract: bool = True
    content: ObservationContent | None

    def branch_path(self) -> str:
        return ids.task_path(self.task) if self.task else ids.session_path(self.session)

    def known_source(self) -> str:
        return self.source or self.role


@event_type("treemem.session_ended.v1", scope="append", route="end_session")
class SessionEnded(Data):
    """Says that a session is over, so that extraction waits for no more of its turns."""

    session: fields.Name | None = None

    def subject(self, event_id: str) -> str:
        return ids.branch_id(ids.session_path(self.session))
