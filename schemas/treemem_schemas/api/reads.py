"""What each read asks for."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from treemem_schemas.fields import (
    Layer,
    Many,
    Metadata,
    Model,
    Name,
    NodeType,
    Outcome,
    Status,
    Text,
    Time,
    TreePath,
    to_time,
)
from treemem_schemas.policy import Preset
from treemem_schemas.position import Position

LATEST = "latest"
LONGEST_WAIT = 30.0
LARGEST_BUDGET = 10_000_000


def to_moment(value: Any) -> Position | datetime:
    if isinstance(value, str) and Position.matches(value):
        return Position.parse(value)
    try:
        return to_time(value)
    except ValueError:
        raise ValueError("expected a position, a datetime or ISO 8601 text") from None


def _after(value: Any) -> Position | str:
    if value == LATEST:
        return LATEST
    if isinstance(value, str) and Position.matches(value):
        return Position.parse(value)
    raise ValueError(f"expected a position, such as a receipt's, or {LATEST!r}")


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Moment = Annotated[Any, PlainValidator(to_moment, json_schema_input_type=str)]
After = Annotated[Any, PlainValidator(_after, json_schema_input_type=str)]
Budget = Annotated[int, Field(ge=1, le=LARGEST_BUDGET)]
Types = Annotated[Many[NodeType], BeforeValidator(_one_or_many)]


class Wait(Model):
    after: Annotated[Many[After], BeforeValidator(_one_or_many)] = Field(
        default_factory=list,
        description="Positions to wait for; `latest` stands for all that is in the log now.",
    )
    stale_ok: bool = Field(default=False, description="Waits for nothing, and reads a parked space as it is.")
    timeout: float = Field(default=LONGEST_WAIT, ge=0, le=LONGEST_WAIT, description="Seconds to wait.")
    touch: bool = Field(default=True, description="Whether what is recalled or resumed counts as used.")


class Read(Wait):
    space: Name
    agent: Name | None = Field(default=None, description="Whose stage counts, where an agent has its own.")


class Get(Read):
    id: Name | None = None
    key: Name | None = None
    task: Name | None = None
    path: TreePath | None = None

    @model_validator(mode="after")
    def _names_one_node(self) -> Self:
        if (self.id is None) == (self.key is None) or (self.id and (self.task or self.path)):
            raise ValueError("give either an id, or a key with its task or path")
        return self


class History(Read):
    id: Name


class Nodes(Read):
    status: Status | None = "active"
    layer: Layer | None = None
    type: Types | None = None
    task: Name | None = None
    path: TreePath | None = Field(default=None, description="Only what lies on this branch, or below it.")
    as_of: Moment | None = None
    cursor: str | None = Field(default=None, pattern=r"^[0-9.]{22}/[0-9a-f]{24}$")


class Events(Read):
    since: Moment | None = None
    until: Moment | None = None
    agent: Name | None = Field(default=None, description="Only the events of this agent.")
    release: Name | None = None
    outcome: Outcome | None = None
    cursor: Position | None = None


class Digest(Read):
    as_of: Moment | None = None


class Search(Read):
    query: Text
    also: Annotated[Many[Name], BeforeValidator(_one_or_many), Field(max_length=32)] | None = Field(
        default=None, description="More spaces to search."
    )
    rerank: bool | None = Field(default=None, description="By default, whenever the server has a reranker.")
    rewrite: bool = Field(default=False, description="Also searches for the server's LLM's rewordings.")
    decay: float = Field(default=1.0, ge=0, le=100, description="How much age counts; 0 for not at all.")


class Recall(Search):
    limit: int = Field(default=10, ge=1, le=1000)
    type: Types | None = None
    tags: Annotated[Many[Text], BeforeValidator(_one_or_many)] | None = None
    metadata: Metadata | None = None
    entity: Name | None = Field(default=None, description="Only what names this person, place or thing.")
    task: Name | None = None
    since: Time | None = None
    until: Time | None = None
    include_archived: bool = False
    include_quarantined: bool = False
    valid_at: Time | None = Field(default=None, description="What was true then, even if it is no longer.")


class Context(Search):
    budget: Budget = 1500
    task: Name | None = None
    session: Name | None = None


class Messages(Read):
    session: Name | None = None
    last: int | None = Field(default=None, ge=1, lt=2**31)
    cursor: Position | None = None


class Resume(Read):
    task: Name
    budget: Budget = 1500


class Snapshots(Read):
    task: Name | None = None


class GetClaim(Read):
    task: Name
    key: Name
    attempt: Name | None = Field(default=None, description="The asker's attempt, which decides `won`.")


class GetOutcome(Read):
    position: Position


class SetPolicy(Read):
    preset: Preset | None = None
    settings: Metadata = Field(default_factory=dict, description="Null takes a setting back.")
    tenant_wide: bool = False
    dry_run: bool = False


class Undo(Read):
    release: Name | None = None


class UndoInTask(Undo):
    idempotency_key: Text | None = None


class Rewind(UndoInTask):
    task: Name
    to: Moment


class Fork(UndoInTask):
    task: Name
    new_task: Name
    at: Moment | None = None


class Revert(Undo):
    since: Moment | None = None
    until: Moment | None = None
    of_agent: Name | None = None
    of_release: Name | None = None
    dry_run: bool = False


class Spaces(Wait):
    cursor: Name | None = None
