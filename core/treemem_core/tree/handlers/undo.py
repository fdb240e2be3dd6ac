"""The event of a rewind, a fork or a revert: a difference, applied whole."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from treemem_core.tree.branches import grow, task_id, touch_task
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers.statements import carried, layer_of
from treemem_core.tree.state import Change, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import Entry, Undone
from treemem_schemas.events.worker_events import Put


def named(data: Undone) -> Iterator[str]:
    yield from (ids.branch_id(step) for path in _paths(data) for step in ids.lineage(path))
    yield from (id for put in data.puts for id in (put.id, put.like))
    yield from (
        ids.claim_id(task, key) for key in data.claims for task in (data.task, data.forked_from) if task
    )


def undo(tree: Tree, entry: Entry, data: Undone) -> list[Change]:
    if data.task and (task_id(data.task) in tree.tasks) == bool(data.forked_from):
        raise (Conflict if data.forked_from else NotFound)(
            f"there is {'already a' if data.forked_from else 'no'} task {data.task!r} in this space"
        )
    if max(Counter(put.id for put in data.puts).values(), default=0) > 1:
        raise InvalidInput("it names one node twice")
    draft = Draft(tree, entry)
    for put in data.puts:
        _put(draft, put, data)
    for put in data.puts:
        draft.link(put.id, [*put.sources, *[put.like] * (put.like != put.id)])
    branches = {branch.id: branch for path in _paths(data) for branch in grow(tree, entry, path)}
    changes: list[Change] = [*branches.values(), *draft.changes()]
    if data.task:
        task = touch_task(tree, entry, data.task)
        count = task.node_count + sum(put.id != put.like for put in data.puts)
        changes.append(
            replace(task, status="open", finished=None, stage=data.stage, agent_stages={}, node_count=count)
        )
        for key in data.claims if data.forked_from else ():
            if claim := tree.claims.get(ids.claim_id(data.forked_from or "", key)):
                changes.append(replace(claim, id=ids.claim_id(data.task, key), task=data.task))
    return changes


def _paths(data: Undone) -> list[str]:
    stage = [ids.task_path(data.task, data.stage)] if data.task else []
    return list(dict.fromkeys([*(put.path for put in data.puts), *stage]))


def _put(draft: Draft, put: Put, data: Undone) -> None:
    like, task = draft.node(put.like), ids.task_of(put.path)
    if like.status == "erased" or like.layer == "branch":
        raise Conflict(
            f"the node {like.id} has been erased" if like.status == "erased" else "it names a branch"
        )
    fields = {name: value for name, value in vars(put).items() if name not in ("id", "like", "carries")}
    fields |= {"layer": layer_of(put.type), "parent_id": ids.branch_id(put.path), "absorbed_by": None}
    fields["archived_at"] = draft.entry.time if put.status == "archived" else None
    if put.carries:
        fields |= {"content": carried(data.content and data.content.nodes.get(put.id)), "purged": None}
    if put.id == like.id:
        if task != like.task:
            raise InvalidInput(f"the node {like.id} cannot move to another task")
        draft.revise(like, **fields)
        return
    if draft.nodes([put.id]) or not data.forked_from or task != data.task:
        raise Conflict(f"the copy {put.id} is not a new node of the fork")
    # It keeps its original's `created_position`, so that the fork's turns stay in order.
    copy = replace(like, id=put.id, task=task, origins=[like.id], copy_of=like.id, version=1, last_version=1)
    draft.mark(copy, updated_at=draft.entry.time, **fields)
