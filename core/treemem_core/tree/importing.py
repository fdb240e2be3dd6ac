"""Adjusts an imported event's times and positions, so that it means what it meant in its first log."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from treemem_core.tree.state import Change, NodeState, PastVersion, TaskState
from treemem_schemas.data import NodeContent
from treemem_schemas.events import Data, Entry, Timed
from treemem_schemas.fields import Model
from treemem_schemas.position import Position

R = TypeVar("R", NodeState, TaskState)


def as_first_written(entry: Entry) -> Entry:
    """Returns an imported entry with the tenant, space and time that it first had; any other is unchanged.

    The time is never later than the log's, or a writer could end another's lease early.
    """
    data = entry.event.data
    if not (isinstance(data, Timed) and (first := data.first_written)):
        return entry
    event = replace(entry.event, tenant=first.tenant, space=first.space)
    return Entry(entry.position, min(first.time, entry.time), event)


def with_arrival_time(changes: list[Change], written_at: datetime, arrived_at: datetime) -> list[Change]:
    """Dates an imported event's nodes and tasks by its arrival, so that upkeep archives none for its age."""

    def redate(record: R) -> R:
        created_at = arrived_at if record.created_at == written_at else record.created_at
        updated_at = arrived_at if record.updated_at == written_at else record.updated_at
        return replace(record, created_at=created_at, updated_at=updated_at)

    def redate_change(change: Change) -> Change:
        match change:
            case NodeState():
                return redate(change)
            case TaskState():
                return redate(change)
            case PastVersion():
                return PastVersion(redate(change.node))
        return change

    return changes if written_at == arrived_at else list(map(redate_change, changes))


def map_positions(value: Any, convert: Callable[[Position], Position]) -> Any:
    """Returns a copy of an event's data with every `Position` in it converted, at any depth."""
    match value:
        case Position():
            return convert(value)
        case list():
            return [map_positions(item, convert) for item in value]
        case dict():
            return {map_positions(key, convert): map_positions(item, convert) for key, item in value.items()}
        case NodeContent(state={"through": str(through)}) if Position.matches(through):
            # A progress summary keeps, in free-form JSON, the position up to which it has read.
            state = value.state | {"through": str(convert(Position.parse(through)))}
            return value.model_copy(update={"state": state})
        case Model():
            fields = {name: map_positions(getattr(value, name), convert) for name in value.model_fields_set}
            return value.model_copy(update=fields)
    return value


def positions_in(data: Data) -> set[Position]:
    """Returns every position that an event's data refers to."""
    positions: set[Position] = set()

    def collect(position: Position) -> Position:
        positions.add(position)
        return position

    map_positions(data, collect)
    return positions
