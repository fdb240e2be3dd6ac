"""Defines what the requests and replies of every route are built from."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from treemem_schemas.fields import Many, Model, Name, ShownType, to_time
from treemem_schemas.position import Position

LATEST = "latest"
MAX_WAIT_SECONDS = 30.0
MAX_BUDGET_TOKENS = 10_000_000


def to_moment(value: Any) -> Position | datetime:
    """Parses a point in a space's past, given as a log position or as a time."""
    if isinstance(value, str) and Position.matches(value):
        return Position.parse(value)
    try:
        return to_time(value)
    except ValueError:
        raise ValueError("expected a position, a datetime or ISO 8601 text") from None


def _to_position_or_latest(value: Any) -> Position | str:
    if value == LATEST:
        return LATEST
    if isinstance(value, str) and Position.matches(value):
        return Position.parse(value)
    raise ValueError(f"expected a position, such as a receipt's, or {LATEST!r}")


def wrap_string(value: Any) -> Any:
    """Turns a lone string into a list of one, so that a caller may give either."""
    return [value] if isinstance(value, str) else value


Moment = Annotated[Any, PlainValidator(to_moment, json_schema_input_type=str)]
After = Annotated[Any, PlainValidator(_to_position_or_latest, json_schema_input_type=str)]
Budget = Annotated[int, Field(ge=1, le=MAX_BUDGET_TOKENS)]
Types = Annotated[
    Many[ShownType], BeforeValidator(wrap_string, json_schema_input_type=list[ShownType] | ShownType)
]
_Afters = Annotated[Many[After], BeforeValidator(wrap_string, json_schema_input_type=list[str] | str)]
T = TypeVar("T")


class Wait(Model):
    """Says which writes a read must see, and how long it may wait for them to be folded."""

    after: _Afters = Field(
        default_factory=list,
        description="Positions to wait for; `latest` stands for all that is in the log now.",
    )
    stale_ok: bool = Field(default=False, description="Waits for nothing, and reads a parked space as it is.")
    timeout: float = Field(
        default=MAX_WAIT_SECONDS, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait."
    )
    touch: bool = Field(default=True, description="Whether what is recalled or resumed counts as used.")


class Read(Wait):
    """Names the space to read. Every request about one space extends this."""

    space: Name
    agent: Name | None = Field(default=None, description="Whose stage counts, where an agent has its own.")


class Result(BaseModel):
    """The base of every reply. An older client ignores the fields that a newer server adds."""

    # A reply always has all of its fields, so the OpenAPI document calls even those with a default required.
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Page(Result, Generic[T]):
    """Holds one page of the matches. Ask again with `cursor` until it is null."""

    items: list[T]
    cursor: str | None = None


class Problem(Result):
    """The body of an error reply. `error` is the error's code."""

    error: str
    message: str
