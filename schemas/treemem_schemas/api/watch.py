"""Defines the request that watches a space, and the events of the stream that answers it."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator

from treemem_schemas.api.common import Read, Result, wrap_string
from treemem_schemas.api.nodes import Node
from treemem_schemas.fields import Many, Name
from treemem_schemas.position import Position

START = "start"
"""Stands for the place before a space's first event."""
HEARTBEAT_SECONDS = 15.0
"""How often a stream that has no changes to send repeats its position."""


def to_position_or_start(value: Any) -> Position | str:
    """Parses the place after which a watch begins."""
    if value == START:
        return START
    if isinstance(value, str) and Position.matches(value):
        return Position.parse(value)
    raise ValueError(f"expected a position, such as a change's or a receipt's, or {START!r}")


Since = Annotated[Any, PlainValidator(to_position_or_start, json_schema_input_type=str)]


class WatchChanges(Read):
    """Asks for a space's changes after a position, and for each later one as it happens."""

    since: Since | None = Field(
        default=None, description="A position, or `start` for all changes. Null means from now on."
    )
    task: Name | None = Field(default=None, description="Only the changes to this task and its nodes.")
    type: Annotated[Many[Name], BeforeValidator(wrap_string)] | None = Field(
        default=None,
        description="Only changes of these types, such as `forgotten`, or to nodes of these, such as `fact`.",
    )
    agent: Name | None = Field(default=None, description="Only the changes that this agent made.")


class Change(Result):
    """Describes what one applied event did to a space.

    `type` is the event's type without its prefix and version, such as `remembered` or `forgotten`, and
    `agent` made the change. `node` is the node that the event is about, or else the first that it changed,
    in the version that the event left. It is null if there is none, or if its text has been erased or purged
    since. `node_ids` names every node that was changed, and `nodes` holds up to 100 that still have text.
    """

    position: Position
    type: str
    time: datetime
    agent: str | None
    task: str | None
    node: Node | None
    nodes: list[Node]
    node_ids: list[str]


class WatchPosition(Result):
    """Says that a stream has sent every change up to a position, which may be `start`."""

    position: str
