"""What an event needs in order to mean, in another log, what it meant in its first."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from treemem_core.tree.state import Change, NodeState, Past, TaskState
from treemem_schemas.events import ClaimEnded, Data, Entry, Extracted, Tended, Timed, Undone
from treemem_schemas.events.worker_events import ExtractedContent, NodeContent
from treemem_schemas.fields import Model
from treemem_schemas.position import Position

M = TypeVar("M", bound=Model)
R = TypeVar("R", NodeState, TaskState)
Move = Callable[[Position], Position]


def as_first_written(entry: Entry) -> Entry:
    """Never later than the log's time, or a writer could end another's lease early."""
    data = entry.event.data
    if not (isinstance(data, Timed) and (first := data.first_written)):
        return entry
    event = replace(entry.event, tenant=first.tenant, space=first.space)
    return Entry(entry.position, min(first.time, entry.time), event)


def fresh(changes: list[Change], then: datetime, now: datetime) -> list[Change]:
    """What was written `then` arrives `now`, so that upkeep archives none of it for its age."""

    def stamped(record: R) -> R:
        created, updated = (now if time == then else time for time in (record.created_at, record.updated_at))
        return replace(record, created_at=created, updated_at=updated)

    def arrived(change: Change) -> Change:
        match change:
            case NodeState():
                return stamped(change)
            case TaskState():
                return stamped(change)
            case Past():
                return Past(stamped(change.node))
        return change

    return changes if then == now else list(map(arrived, changes))


def moved(data: Data, move: Move) -> Data:
    """The data with every position that it holds put through `move`."""
    changed: dict[str, Any] = {}
    if data.origins:
        changed["origins"] = [_moved(origin, move, "position") for origin in data.origins]
    match data:
        case Extracted():
            data = _moved(data, move, "after", "through")
        case Tended():
            changed["seen"] = move(data.seen)
            changed["old_snapshots"] = {task: move(before) for task, before in data.old_snapshots.items()}
        case Undone():
            changed["puts"] = [_moved(put, move, "stated") for put in data.puts]
        case ClaimEnded():
            data = _moved(data, move, "doubted")
    match content := getattr(data, "content", None):
        case ExtractedContent():
            nodes = {id: _moved_progress(one, move) for id, one in content.nodes.items()}
            changed["content"] = ExtractedContent(nodes=nodes)
        case NodeContent():
            changed["content"] = _moved_progress(content, move)
    return data.model_copy(update=changed) if changed else data


def positions_in(data: Data) -> set[Position]:
    found: set[Position] = set()

    def note(position: Position) -> Position:
        found.add(position)
        return position

    moved(data, note)
    return found


def _moved(model: M, move: Move, *names: str) -> M:
    return model.model_copy(update={name: move(held) for name in names if (held := getattr(model, name))})


def _moved_progress(content: NodeContent, move: Move) -> NodeContent:
    """A task's summary keeps the position up to which it has read."""
    match content.state:
        case {"through": str(through)} if Position.matches(through):
            state = content.state | {"through": str(move(Position.parse(through)))}
            return content.model_copy(update={"state": state})
    return content
