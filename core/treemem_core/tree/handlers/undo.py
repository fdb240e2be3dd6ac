"""Handles the event of a rewind, a fork or a revert, which lists the nodes as they are to be."""

from dataclasses import replace

from treemem_core.tree.branches import missing_branches, require_task, task_id, task_to_change
from treemem_core.tree.categories import categorise
from treemem_core.tree.documents import is_passage, link_to_document
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.state import Change, Tree, layer_of
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, InvalidInput
from treemem_schemas.events import Entry, Put, Undone, UndoneV2


@handles(Undone, UndoneV2)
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
    changes: list[Change] = [*missing_branches(tree, entry, data.paths()), *draft.changes()]
    copies = draft.nodes([put.id for put in data.puts if put.id != put.like])
    changes += [link_to_document(copy.id, copy.path) for copy in copies if is_passage(copy)]
    if data.task:
        task = task_to_change(tree, entry, data.task)
        task.node_count += len([put for put in data.puts if put.id != put.like])
        changes.append(replace(task, status="open", finished=None, stage=data.stage, agent_stages={}))
    if data.task and data.forked_from:
        for key in data.claims:
            if claim := tree.claims.get(ids.claim_id(data.forked_from, key)):
                changes.append(replace(claim, id=ids.claim_id(data.task, key), task=data.task))
    return changes


def _apply_put(draft: Draft, put: Put, data: Undone) -> None:
    """Makes a new version of a node, or a fork's copy of it."""
    original, task = draft.node(put.like), ids.task_of(put.path)
    if original.status == "erased":
        raise Conflict(f"the node {original.id} has been erased")
    if original.layer == "branch":
        raise Conflict("it names a branch")
    fields = put.node_fields()
    fields |= {"layer": layer_of(put.type), "parent_id": ids.branch_id(put.path), "absorbed_by": None}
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
