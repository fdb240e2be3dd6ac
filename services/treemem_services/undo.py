"""Builds the events of a rewind, a fork and a revert, by replaying a space from its log."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from treemem_core.projections.replay import SpaceLog, require_unparked
from treemem_core.prompts.step_view import StepView
from treemem_core.tree.branches import task_id
from treemem_core.tree.categories import without_category
from treemem_core.tree.erasure import after_reset, scrubbed
from treemem_core.tree.fold import skipped_positions
from treemem_core.tree.state import SpaceState, TaskState, Tree
from treemem_core.tree.task_revert import TaskChange, phase_of
from treemem_core.tree.undo_plan import NodeChange, plan_fork, plan_revert, plan_rewind
from treemem_schemas.api import Fork, Reversal, Revert, Reverted, Rewind, Undo
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry, Event, Put, PutV2, PutV3, TaskReverted, Undone, UndoneV2, UndoneV3
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position
from treemem_schemas.writes import Write, make_event

# A large revert is cut into events of about this size.
_TARGET_EVENT_BYTES = 2**20
_ESTIMATED_PUT_BYTES = 800


def rewind(log: SpaceLog, request: Rewind) -> Event:
    """Returns the event that takes a task back to an earlier moment."""
    now, then, task = _replay(log, request.task, request.to)
    changes = list(plan_rewind(now, then, request.task))
    return _undone_event(now, request, changes, task=request.task, stage=task.stage)


def fork(log: SpaceLog, request: Fork) -> Event:
    """Returns the event that copies a task, as it was at some moment, into a new task.

    The fork inherits every claim that the task has now, since their effects may have happened.
    """
    now, then, task = _replay(log, request.task, request.at)
    event = _undone_event(
        now,
        request,
        list(plan_fork(now, then, request.task, request.new_task)),
        task=request.new_task,
        stage=task.stage,
        forked_from=request.task,
        claims=[claim.key for claim in now.claims.values() if claim.task == request.task],
    )
    if task_id(request.new_task) in now.tasks and event.id not in now.seen:  # a retry is no conflict
        raise Conflict(f"there is already a task {request.new_task!r} in this space")
    return event


def revert(log: SpaceLog, request: Revert, policy: Policy) -> tuple[Reversal, list[Event]]:
    """Returns a report of what undoing the matching writes would change, and the events that do it."""
    moments = {"since": request.since, "until": request.until}
    located = {name: log.locate(moment) for name, moment in moments.items() if isinstance(moment, Position)}
    request = request.model_copy(update=located)
    final = log.tree()
    require_unparked(final.space)
    tree, entries = after_reset(SpaceState(tenant=final.space.tenant, name=final.space.name), log.entries)
    plan = plan_revert(
        tree, list(scrubbed(final, entries)), skipped_positions(entries), lambda e: _matches(e, request)
    )
    tree.policy = policy  # for the weights in the report
    view = StepView(tree)
    changes = [
        Reverted(before=view.node(current), after=view.node(target)) for current, target in plan.changes
    ]
    moved = [change for change in plan.tasks if change.target != phase_of(change.current)]
    report = Reversal(
        events=plan.events,
        changes=changes,
        left=list(map(view.node, plan.left)),
        tasks=[view.task(replace(change.current, **vars(change.target))) for change in moved],
        position=None,
    )
    node_events = [_undone_event(tree, request, batch) for batch in _batches(plan.changes)]
    return report, [*(_task_event(tree, request, change) for change in plan.tasks), *node_events]


def _task_event(now: Tree, request: Revert, change: TaskChange) -> Event:
    """Builds the event that takes a task back to the phase that it would be in without the undone events."""
    arguments = {name: getattr(request, name, None) for name in Write.model_fields}
    arguments |= {"task": change.current.name, "undone": change.undone, "seen": now.space.position}
    arguments |= {"before": phase_of(change.current), "after": change.target}
    arguments |= {"helped": change.helped, "hindered": change.hindered}
    return make_event(TaskReverted, now.space.tenant, arguments)


def _matches(entry: Entry, request: Revert) -> bool:
    """Returns whether a revert undoes an event. It never undoes a revert, or reverting twice would redo."""

    def comparable_to(moment: Position | datetime) -> Any:
        return entry.time if isinstance(moment, datetime) else entry.position

    return (
        (request.since is None or comparable_to(request.since) >= request.since)
        and (request.until is None or comparable_to(request.until) <= request.until)
        and request.of_agent in (None, entry.event.agent)
        and request.of_release in (None, entry.event.release)
        and not (isinstance(entry.event.data, Undone) and not entry.event.data.task)
        and not isinstance(entry.event.data, TaskReverted)
    )


def _replay(log: SpaceLog, name: str, moment: Position | datetime | None) -> tuple[Tree, Tree, TaskState]:
    """Returns the tree now, the tree at a moment, and the named task as it was at that moment."""
    now = log.tree()
    require_unparked(now.space)
    then = now if moment is None else log.tree(moment)
    if not (task := then.tasks.get(task_id(name))):
        raise NotFound(f"there {'is' if moment is None else 'was then'} no task {name!r} in this space")
    return now, then, task


def _undone_event(now: Tree, request: Undo, changes: list[NodeChange], **arguments: Any) -> Event:
    """Builds the event for some changes. Its origins get it rejected if any of the nodes changes first."""
    arguments |= {name: getattr(request, name, None) for name in Write.model_fields}
    event_type, put_type = _oldest_version_for(changes)
    arguments |= {
        "origins": [{"id": node.id, "version": node.version} for node, _ in changes],
        "puts": [change.to_put(put_type) for change in changes],
        "nodes": {c.target.id: without_category(c.target.content) for c in changes if c.carries_content},
        "categories": {change.target.id: change.category for change in changes if change.category} or None,
    }
    return make_event(event_type, now.space.tenant, arguments)


def _oldest_version_for(changes: list[NodeChange]) -> tuple[type[Undone], type[Put]]:
    """Returns the oldest version of the event, and of its puts, that can say all of these changes."""
    if any(change.needs_v3 for change in changes):
        return UndoneV3, PutV3
    return (UndoneV2, PutV2) if any(change.needs_v2 for change in changes) else (Undone, Put)


def _batches(changes: list[NodeChange]) -> Iterator[list[NodeChange]]:
    """Cuts a revert's changes into batches that each fit in one event."""
    batch: list[NodeChange] = []
    batch_bytes = 0
    for change in changes:
        size = _ESTIMATED_PUT_BYTES + (len(str(change.target.content)) if change.carries_content else 0)
        if batch and batch_bytes + size > _TARGET_EVENT_BYTES:
            yield batch
            batch, batch_bytes = [], 0
        batch.append(change)
        batch_bytes += size
    if batch:
        yield batch
