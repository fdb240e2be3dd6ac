"""Rewind, fork and revert. Each replays a space from the log, and gives the difference as events."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from treemem_core.projections.replay import SpaceLog, require_partition, require_unparked
from treemem_core.tree import undo_plan
from treemem_core.tree.branches import task_id
from treemem_core.tree.erasure import after_reset, scrubbed
from treemem_core.tree.fold import skipped_positions
from treemem_core.tree.state import SpaceState, TaskState, Tree
from treemem_core.tree.undo_plan import Wanted
from treemem_core.tree.views import TreeView
from treemem_schemas.api.undo import Fork, Reversal, Revert, Reverted, Rewind, Undo
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry, Event, Undone
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position
from treemem_schemas.writes import Write, make_event

_BYTES_AN_EVENT, _BYTES_A_NODE = 2**20, 700


def rewind(log: SpaceLog, request: Rewind) -> Event:
    now, then, task = _then_and_now(log, request.task, request.to)
    wanted = list(undo_plan.rewound(now, then, request.task))
    return _event(now, request, wanted, task=request.task, stage=task.stage)


def fork(log: SpaceLog, request: Fork) -> Event:
    """The fork inherits every claim that the task has now, since their effects may have happened."""
    now, then, task = _then_and_now(log, request.task, request.at)
    event = _event(
        now,
        request,
        list(undo_plan.forked(now, then, request.task, request.new_task)),
        task=request.new_task,
        stage=task.stage,
        forked_from=request.task,
        claims=[claim.key for claim in now.claims.values() if claim.task == request.task],
    )
    if task_id(request.new_task) in now.tasks and event.id not in now.seen:
        raise Conflict(f"there is already a task {request.new_task!r} in this space")
    return event


def revert(log: SpaceLog, request: Revert, policy: Policy) -> tuple[Reversal, list[Event]]:
    def chosen(entry: Entry) -> bool:
        def at(moment: Position | datetime) -> Any:
            return entry.time if isinstance(moment, datetime) else entry.position

        return (
            (request.since is None or at(request.since) >= request.since)
            and (request.until is None or at(request.until) <= request.until)
            and request.of_agent in (None, entry.event.agent)
            and request.of_release in (None, entry.event.release)
            # Not an earlier revert, or reverting twice would redo.
            and not (isinstance(entry.event.data, Undone) and not entry.event.data.task)
        )

    for moment in (request.since, request.until):
        if isinstance(moment, Position):
            require_partition(moment, log.partition)
    final = log.tree()
    require_unparked(final.space)
    tree, entries = after_reset(SpaceState(tenant=final.space.tenant, name=final.space.name), log.entries)
    found = undo_plan.reverted(tree, scrubbed(final, entries), skipped_positions(entries), chosen)
    tree.policy = policy
    view = TreeView(tree)
    changes = [Reverted(before=view.node(now), after=view.node(wanted)) for now, wanted in found.wanted]
    report = Reversal(
        events=found.events, changes=changes, left=list(map(view.node, found.left)), position=None
    )
    return report, [_event(tree, request, part) for part in _parts(found.wanted)]


def _then_and_now(
    log: SpaceLog, task: str, moment: Position | datetime | None
) -> tuple[Tree, Tree, TaskState]:
    now = log.tree()
    require_unparked(now.space)
    then = now if moment is None else log.tree(moment)
    if not (found := then.tasks.get(task_id(task))):
        raise NotFound(f"there {'is' if moment is None else 'was then'} no task {task!r} in this space")
    return now, then, found


def _event(now: Tree, request: Undo, wanted: list[Wanted], **arguments: Any) -> Event:
    written = {name: getattr(request, name, None) for name in Write.model_fields}
    arguments |= {
        "origins": [{"id": node.id, "version": node.version} for node, _ in wanted],
        "puts": [undo_plan.put_of(*pair) for pair in wanted],
        "nodes": {new.id: new.content for node, new in wanted if undo_plan.carries(node, new)},
    }
    return make_event(Undone, now.space.tenant, written | arguments)


def _parts(wanted: list[Wanted]) -> Iterator[list[Wanted]]:
    part: list[Wanted] = []
    size = 0
    for pair in wanted:
        more = _BYTES_A_NODE + (len(str(pair[1].content)) if undo_plan.carries(*pair) else 0)
        if part and size + more > _BYTES_AN_EVENT:
            yield part
            part, size = [], 0
        part.append(pair)
        size += more
    if part:
        yield part
