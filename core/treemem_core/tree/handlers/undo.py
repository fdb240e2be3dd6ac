"""Handles the events of a rewind, a fork or a revert, which list the nodes and tasks as they are to be."""

from dataclasses import replace

from treemem_core.tree.branches import missing_branches, require_task, task_id, task_to_change
from treemem_core.tree.categories import categorise
from treemem_core.tree.documents import is_passage, link_to_document
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.planning import renumber
from treemem_core.tree.state import Change, TaskState, Tree, layer_of
from treemem_core.tree.task_revert import is_lesson_of, phase_of
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, InvalidInput
from treemem_schemas.events import Entry, Put, TaskReverted, Undone, UndoneV2, UndoneV3


@handles(Undone, UndoneV2, UndoneV3)
def undo(tree: Tree, entry: Entry, data: Undone) -> list[Change]:
    """Applies all of the puts. For a rewind or a fork it opens the task, and a fork inherits its claims."""
    if data.task and not data.forked_from:
        require_task(tree, data.task)
    elif data.task and task_id(data.task) in tree.tasks:
        raise Conflict(f"there is already a task {data.task!r} in this space")
    if len({put.id for put in data.puts}) < len(data.puts):
        raise InvalidInput("it names one node twice")
    draft = Draft(tree, entry)
    for put in data.puts:
        _apply_put(draft, put, data)
    for put in data.puts:  # only now, since a copy's sources may be other copies
        draft.link(put.id, put.sources if put.like == put.id else [*put.sources, put.like])
    if isinstance(data, UndoneV2) and data.content:
        categorise(draft, data.content.categories)
    tasks = _tasks_with_changed_plans(tree, draft, data)
    changes: list[Change] = [*missing_branches(tree, entry, data.paths()), *draft.changes(), *tasks.values()]
    copies = draft.nodes([put.id for put in data.puts if put.id != put.like])
    changes += [link_to_document(copy.id, copy.path) for copy in copies if is_passage(copy)]
    if data.task:
        task = tasks.get(data.task) or task_to_change(tree, entry, data.task)
        task.node_count += len([put for put in data.puts if put.id != put.like])
        changes.append(replace(task, status="open", finished=None, stage=data.stage, agent_stages={}))
    if data.task and data.forked_from:
        for key in data.claims:
            if claim := tree.claims.get(ids.claim_id(data.forked_from, key)):
                changes.append(replace(claim, id=ids.claim_id(data.task, key), task=data.task))
    return changes


def _tasks_with_changed_plans(tree: Tree, draft: Draft, data: Undone) -> dict[str, TaskState]:
    """Returns, by name, each task whose steps the puts have changed, with its plan as it now is."""
    step_ids: dict[str, list[str]] = {}
    for node in draft.nodes([put.id for put in data.puts]):
        if node.task and node.is_step:
            step_ids.setdefault(node.task, []).append(node.id)
    return {
        name: renumber(draft, task_to_change(tree, draft.entry, name), changed)
        for name, changed in step_ids.items()
    }


def _apply_put(draft: Draft, put: Put, data: Undone) -> None:
    """Makes a new version of a node, or a fork's copy of it."""
    original, task = draft.node(put.like), ids.task_of(put.path)
    if original.status == "erased":
        raise Conflict(f"the node {original.id} has been erased")
    if original.layer == "branch":
        raise Conflict("it names a branch")
    fields = {"parent_id": ids.branch_id(put.path)} | put.node_fields()
    fields |= {"layer": layer_of(put.type), "absorbed_by": None}
    fields["archived_at"] = draft.entry.time if put.status == "archived" else None
    if put.carries:
        content = data.content.nodes.get(put.id) if data.content else None
        fields |= {"content": stored_content(content), "purged": None}
    if put.id == original.id:
        if task != original.task:
            raise InvalidInput(f"the node {original.id} cannot move to another task")
        draft.revise(original, **fields)
        return
    if draft.nodes([put.id]) or not data.forked_from or task != data.task:
        raise Conflict(f"the copy {put.id} is not a new node of the fork")
    # The copy keeps its original's `created_position`, so that the fork's turns stay in order.
    copy = replace(original, id=put.id, task=task, origins=[original.id], copy_of=original.id)
    draft.mark(copy, version=1, last_version=1, updated_at=draft.entry.time, **fields)


@handles(TaskReverted)
def revert_task(tree: Tree, entry: Entry, data: TaskReverted) -> list[Change]:
    """Puts a task back in an earlier phase, and takes back the credit and the blame of its undone end."""
    task, draft = require_task(tree, data.task), Draft(tree, entry)
    if phase_of(task) != data.before:
        raise Conflict("the task has been staged or finished since the revert was worked out")
    if task.finished and task.finished != data.after.finished:
        # A reflection that is under way has read the task's branch, so a new version gets it rejected.
        branch = draft.node(task.id)
        draft.mark(branch, version=branch.version + 1, last_version=branch.version + 1)
        for node in draft.derived(branch):
            if is_lesson_of(node, task) and node.status == "active" and node.created_position > data.seen:
                draft.revise(node, status="discarded")
    for node_ids, credit in ((data.helped, -1), (data.hindered, 1)):
        for node in draft.nodes(node_ids):
            draft.usage(node.id).credit += credit
    branches = missing_branches(tree, entry, [ids.task_path(data.task, data.after.stage)])
    return [*branches, *draft.changes(), replace(task, **vars(data.after), updated_at=entry.time)]
