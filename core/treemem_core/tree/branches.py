"""Branches and tasks come into being when something is first put in them."""

from dataclasses import replace

from treemem_core.tree.state import NodeState, TaskState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import NotFound
from treemem_schemas.events import Entry


def task_id(task: str) -> str:
    return ids.branch_id(ids.task_path(task))


def touch_task(tree: Tree, entry: Entry, name: str) -> TaskState:
    """A copy of the task to change, opened if it is new."""
    if task := tree.tasks.get(task_id(name)):
        return replace(task, updated_at=entry.time)
    return TaskState(id=task_id(name), name=name, created_at=entry.time, updated_at=entry.time)


def require_task(tree: Tree, entry: Entry, name: str) -> TaskState:
    if task_id(name) not in tree.tasks:
        raise NotFound(f"there is no task {name!r} in this space")
    return touch_task(tree, entry, name)


def grow(tree: Tree, entry: Entry, path: str) -> list[NodeState]:
    """The branches that are missing on the way to a path."""
    missing = []
    parent_id = None
    for branch_id, step in ids.branch_ids(path).items():
        if branch_id not in tree.nodes:
            missing.append(
                NodeState(
                    id=branch_id,
                    parent_id=parent_id,
                    path=step,
                    layer="branch",
                    type="branch",
                    task=ids.task_of(step),
                    source="system",
                    at=entry.time,
                    created_at=entry.time,
                    updated_at=entry.time,
                    created_position=entry.position,
                    position=entry.position,
                )
            )
        parent_id = branch_id
    return missing
