"""Reads a task's plan from its nodes: the order of its steps, their statuses, and which step is next.

A step is a node of the type `goal`. It is in the plan for as long as it has a `step_number`.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from treemem_core.tree.state import NodeState, TaskState
from treemem_schemas import ids
from treemem_schemas.api import Step

FINISHED = ("done", "skipped")
"""The statuses of a step that needs no more work."""


class PlanEntry(NamedTuple):
    """One step of a plan as readers see it. A parent's `status` follows from those of its children."""

    node: NodeState
    number: str
    status: str
    is_leaf: bool


S = TypeVar("S", PlanEntry, Step)


def reading_order(step: NodeState) -> list[int]:
    """Returns the key by which 2.9 sorts before 2.10, and a step before its children."""
    return [int(part) for part in (step.step_number or "0").split(".")]


def hangs_from_a_step(node: NodeState) -> bool:
    """Returns whether a node's parent is a step, and not the branch that its path names."""
    return bool(node.task) and node.layer != "branch" and node.parent_id != ids.branch_id(node.path)


def visible_plan(nodes: Iterable[NodeState]) -> list[PlanEntry]:
    """Returns the plan that these nodes make, in reading order, without forgotten or erased steps."""
    steps = [n for n in nodes if n.step_number and n.status in ("active", "archived") and not n.purged]
    below: dict[str, set[str]] = {}
    entries = []
    for step in sorted(steps, key=reading_order, reverse=True):
        number = step.step_number or ""
        leaves = below.get(number, {step.step_status or "todo"})
        entries.append(PlanEntry(step, number, _combined_status(leaves), number not in below))
        parts = number.split(".")
        for depth in range(1, len(parts)):
            below.setdefault(".".join(parts[:depth]), set()).update(leaves)
    return entries[::-1]


def _combined_status(leaves: set[str]) -> str:
    """Returns the status of a step from the statuses of the leaves at or below it."""
    if leaves.issubset(FINISHED):
        return "done" if "done" in leaves else "skipped"
    if "failed" in leaves and "doing" not in leaves:
        return "failed"
    return "todo" if leaves.isdisjoint(("doing", "done")) else "doing"


def next_step(plan: Iterable[S]) -> S | None:
    """Returns the first leaf that is `doing`, or else the first that is `failed` or `todo`."""
    unfinished = [entry for entry in plan if entry.is_leaf and entry.status not in FINISHED]
    return min(unfinished, key=lambda entry: entry.status != "doing", default=None)


def step_to_work_on(steps: list[Step], current: Step | None, agent: str | None) -> Step | None:
    """Returns an agent's current step, or else the next one. A named agent passes over those of others."""
    free = [
        step for step in steps if not (agent and step.status == "doing" and step.agent not in (None, agent))
    ]
    return current or next_step(free) or next_step(steps)


def with_plan(task: TaskState, nodes: Iterable[NodeState]) -> TaskState:
    """Returns a task with its `steps` and `doing` worked out afresh from the nodes that may be its steps."""
    steps = sorted((node for node in nodes if node.step_number), key=reading_order)
    doing = [entry.node for entry in visible_plan(steps) if entry.is_leaf and entry.status == "doing"]
    doing.sort(key=lambda step: step.position)
    return replace(task, steps=[step.id for step in steps], doing={s.id: s.agent or "" for s in doing})
