"""Defines the requests and replies about events and their outcomes."""

from datetime import datetime

from pydantic import Field

from treemem_schemas.api.common import Moment, Read, Result
from treemem_schemas.fields import Name, Outcome
from treemem_schemas.position import Position


class Appended(Result):
    """Confirms that the log has an event. `id` is the id of the node that the event is about."""

    id: str | None
    position: Position
    masked: list[str] = Field(default_factory=list, description="The kinds of secret that the API masked.")


class Events(Read):
    """Asks for the events of a space that match some filters."""

    since: Moment | None = None
    until: Moment | None = None
    agent: Name | None = Field(default=None, description="Only the events of this agent.")
    release: Name | None = None
    outcome: Outcome | None = None
    cursor: Position | None = None


class GetOutcome(Read):
    """Asks how the event at a position ended."""

    position: Position


class EventRecord(Result):
    """Describes an event, without its content, and how it ended.

    For a rejected event, `error` is the error's code and `reason` is its message.
    """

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
