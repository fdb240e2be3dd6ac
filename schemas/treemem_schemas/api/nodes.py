"""Defines the requests that look up nodes, and the node that they return."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from treemem_schemas.api.common import Moment, Read, Result, Types
from treemem_schemas.fields import Layer, Many, Name, Status, TreePath
from treemem_schemas.position import Position


class NodeEdit(Result):
    """Says who changed a node, and how, as the journal has it.

    `action` is the short name of the event's type, such as `remembered`, `updated`, `forgotten`, `restored`,
    `approved` or `undone`. For a change that made no new version it is `superseded`, `merged`, `confirmed`
    or `archived`. `agent` is null for treemem's own workers and for a writer with no name. When a worker
    supersedes or merges a node, `agent` is the writer of the statement that took its place.
    """

    action: str
    agent: str | None
    time: datetime
    position: Position


class Node(Result):
    """Describes one version of a branch, an observation or a memory.

    `sources` are the nodes that it was extracted from, and `derived` are the nodes extracted from it.
    It was true from `at` to `valid_until`. An observation gets a `valid_until` once a memory that was
    extracted from it has been superseded. `changed_by` is the id of a later node that probably changes
    this one, and `category` is the area of life under which extraction has filed it, such as `health`.
    `step_number` is set if it is a step of its task's plan. What was written during a step has that step as
    its parent. `agent` wrote its text. Only `history` fills `edits`, with the edit that made this version,
    and then the latest one that changed it without making another.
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
    utc_offset: int | None = None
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
    changed_by: str | None = None
    category: str | None = None
    step_number: str | None = None
    edits: list[NodeEdit] | None = None


class Get(Read):
    """Asks for one node, by its id or by its key."""

    id: Name | None = None
    key: Name | None = None
    task: Name | None = None
    path: TreePath | None = None

    @model_validator(mode="after")
    def _require_id_or_key(self) -> Self:
        if (self.id is None) == (self.key is None) or (self.id and (self.task or self.path)):
            raise ValueError("give either an id, or a key with its task or path")
        return self


class History(Read):
    """Asks for the nodes that a node superseded, and for its versions."""

    id: Name


class Resolve(Read):
    """Asks for the ids that some citations mean."""

    ids: Many[Name] = Field(max_length=10_000)


class Nodes(Read):
    """Asks for the nodes that match some filters, now or `as_of` an earlier moment."""

    status: Status | None = "active"
    layer: Layer | None = None
    type: Types | None = None
    task: Name | None = None
    path: TreePath | None = Field(default=None, description="Only what lies on this branch, or below it.")
    of_agent: Name | None = Field(default=None, description="Only what this agent wrote.")
    as_of: Moment | None = None
    cursor: str | None = Field(default=None, pattern=r"^[0-9.]{22}/[0-9a-f]{24}$")


class Messages(Read):
    """Asks for a session's observations, or only for the `last` few."""

    session: Name | None = None
    last: int | None = Field(default=None, ge=1, lt=2**31)
    cursor: Position | None = None
