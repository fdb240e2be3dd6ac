"""Handles the events that give a task a plan, and that say how far its steps have got."""

from treemem_core.tree import plans
from treemem_core.tree.branches import missing_branches, require_task, task_to_change
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.planning import PlanEditor
from treemem_core.tree.state import Change, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry, Marked, Planned, ProgressNoted, StepMark


@handles(Planned)
def plan(tree: Tree, entry: Entry, data: Planned) -> list[Change]:
    """Replaces a task's plan, and opens the task if it is new."""
    draft, texts = Draft(tree, entry), data.content.texts if data.content else {}
    editor = PlanEditor(draft, task_to_change(tree, entry, data.task), texts)
    editor.replace(data.steps)
    return [*missing_branches(tree, entry, [ids.task_path(data.task)]), *draft.changes(), editor.task]


@handles(Marked)
def mark(tree: Tree, entry: Entry, data: Marked) -> list[Change]:
    """Sets a step's status, and hangs its result from it."""
    has_plan = bool(require_task(tree, data.task).steps)
    draft, result_id = Draft(tree, entry), data.subject(entry.event.id)
    texts = {result_id: data.content.result} if data.content and data.content.result else {}
    editor = PlanEditor(draft, task_to_change(tree, entry, data.task), texts)
    if not (step := editor.mark(data.step, data.status)):
        cause = f"its plan has no step {data.step}" if has_plan else "it has no plan yet"
        raise NotFound(f"cannot mark a step of the task {data.task!r}: {cause}")
    if data.has_result:
        editor.add_result(result_id, step.id, stated=entry.position)
        is_revised = step.position == entry.position
        (draft.mark if is_revised else draft.revise)(step, step_result=result_id)
    return [*draft.changes(), editor.task]


@handles(ProgressNoted)
def note_progress(tree: Tree, entry: Entry, data: ProgressNoted) -> list[Change]:
    """Takes up the steps, the marks and the findings that were read in a turn, as far as they fit."""
    require_task(tree, data.task)
    draft = Draft(tree, entry)
    turn = draft.node(data.turn)
    if (turn.layer, turn.task, turn.status) != ("observation", data.task, "active"):
        raise Conflict("the turn is not an active turn of the task")
    task, texts = task_to_change(tree, entry, data.task), data.content.texts if data.content else {}
    editor = PlanEditor(draft, task, texts, turn)
    for node_id in data.findings:  # before the marks, since a finding comes of the step that is ending
        if not draft.nodes([node_id]):
            editor.add_result(node_id, task.step_of(entry.event.agent))
    if data.steps:
        _take_up_steps(editor, data)
    if data.marks:
        _follow_marks(editor, draft, data.marks)
    return [*draft.changes(), editor.task]


def _take_up_steps(editor: PlanEditor, data: ProgressNoted) -> None:
    """Makes a list in a message the plan, adds it to the plan, or only copies its statuses.

    A plan that was given with `plan` is never replaced. Any other unfinished plan gives way only to a list
    that says it is the whole plan, or that keeps some of its steps and adds others. If another agent
    began that plan, the list's new steps are added to it instead.
    """
    present, matches = editor.plan, editor.match(data.steps)
    is_unfinished = plans.next_step(present) is not None
    is_given = is_unfinished and any(not entry.node.sources for entry in present)
    new_steps = [step for step in data.steps if step.key not in matches]
    is_accepted = data.listing == "proposal" and new_steps and (matches or not is_unfinished)
    others = editor.steps_of_others() if is_unfinished else []
    is_guest = bool(others) and others[0].number == present[0].number
    if (data.listing == "whole" or is_accepted) and not (is_given or is_guest):
        matched_ids = {match.id for match in matches.values()}
        editor.replace(data.steps, [e.node for e in others if e.is_leaf and e.node.id not in matched_ids])
        return
    for step in data.steps:
        if (match := matches.get(step.key)) and match.status == "active":
            editor.note_repetition(match.id)
            if step.status:
                editor.set_status(match, step.status)
    if (data.listing in ("addition", "whole") or is_accepted) and not is_given:
        editor.append(new_steps)


def _follow_marks(editor: PlanEditor, draft: Draft, marks: list[StepMark]) -> None:
    """Applies the marks of a message. An agent that starts a later step has done the one that it was on."""
    current_id = editor.task.step_of(draft.entry.event.agent)
    for step_mark in marks:
        if not editor.mark(step_mark.step, step_mark.status) or step_mark.status != "doing":
            continue
        begun = editor.begun_at(step_mark.step)
        for left in draft.nodes([current_id] if current_id else []):
            if left.step_status == "doing" and plans.reading_order(left) < plans.reading_order(begun):
                editor.set_status(left, "done")
        current_id = begun.id
