"""Works out what a revert does to tasks: their stages, their outcomes, and the lessons drawn from those."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from treemem_core.tree.branches import task_id
from treemem_core.tree.state import NodeState, TaskState, Tree
from treemem_schemas.events import Entry, Extracted, Finished, Staged, TaskPhase, TaskReverted, Undone
from treemem_schemas.position import Position


@dataclass
class TaskChange:
    """Pairs a task as it is now with the phase that it would be in without the `undone` events."""

    current: TaskState
    target: TaskPhase
    undone: list[Position]
    # The positions at which the undone events finished the task.
    finishes: list[Position]
    # The nodes that gained weight from those, and the nodes that lost some.
    helped: list[str] = field(default_factory=list)
    hindered: list[str] = field(default_factory=list)


def phase_of(task: TaskState) -> TaskPhase:
    """Returns the part of a task that `stage` and `finish` change."""
    return TaskPhase(**{name: getattr(task, name) for name in TaskPhase.model_fields})


def plan_task_changes(
    tree: Tree, entries: Iterable[Entry], is_chosen: Callable[[Entry], bool]
) -> Iterator[TaskChange]:
    """Yields a change for each task that the chosen entries staged or finished. `tree` is what all fold to.

    The task's other events are applied again in order, so what other agents did to it stays.
    """
    applied = {line.position for line in tree.journal if line.outcome == "applied"}
    moves: dict[str, list[Entry]] = {}
    reverted: set[Position] = set()
    reflections: list[Extracted] = []
    for entry in (entry for entry in entries if entry.position in applied):
        data = entry.event.data
        if isinstance(data, TaskReverted):
            reverted.update(data.undone)
        elif isinstance(data, Staged | Finished | Undone) and data.task:
            moves.setdefault(data.task, []).append(entry)
        elif isinstance(data, Extracted) and (data.helped or data.hindered):
            reflections.append(data)
    finishes = [e for task in moves.values() for e in task if isinstance(e.event.data, Finished)]
    for name, task_moves in moves.items():
        standing = [entry for entry in task_moves if entry.position not in reverted]
        if undone := {entry.position for entry in standing if is_chosen(entry)}:
            target = _phase_after(entry for entry in standing if entry.position not in undone)
            ended = [entry.position for entry in finishes if entry.position in undone]
            change = TaskChange(tree.tasks[task_id(name)], target, sorted(undone), ended)
            for reflection in reflections if ended else ():
                _take_back_credit(change, reflection, finishes)
            yield change


def _phase_after(moves: Iterable[Entry]) -> TaskPhase:
    """Returns the phase that a new task is in after these events, as their handlers work it out."""
    phase: dict[str, Any] = {"status": "open", "finished": None, "stage": None, "agent_stages": {}}
    for entry in moves:
        data, agent = entry.event.data, entry.event.agent
        if isinstance(data, Finished):
            status = "succeeded" if data.success else "failed"
            if phase["status"] != status:
                phase |= {"status": status, "finished": entry.position}
        elif isinstance(data, Staged):
            agent_stages = phase["agent_stages"] | {agent: data.name} if agent else {}
            phase = {"status": "open", "finished": None, "stage": data.name, "agent_stages": agent_stages}
        elif isinstance(data, Undone):
            phase = {"status": "open", "finished": None, "stage": data.stage, "agent_stages": {}}
    return TaskPhase(**phase)


def _take_back_credit(change: TaskChange, reflection: Extracted, finishes: list[Entry]) -> None:
    """Adds the nodes that a reflection credited or blamed, unless it also covered another such finish."""
    covered = [entry for entry in finishes if (reflection.after or "") < entry.position <= reflection.through]
    for success, credited, undone in (
        (True, reflection.helped, change.helped),
        (False, reflection.hindered, change.hindered),
    ):
        alike = [entry.position for entry in covered if getattr(entry.event.data, "success", None) == success]
        if alike and set(alike).issubset(change.finishes):
            undone += credited


def is_lesson_of(node: NodeState, task: TaskState) -> bool:
    """Returns whether a node is a lesson that a worker drew, in whole or in part, from a task."""
    return node.type == "experience" and not node.stated and task.id in node.sources


def lessons_to_undo(tree: Tree, change: TaskChange) -> Iterator[tuple[NodeState, NodeState | None]]:
    """Yields each lesson that drew on an undone finish, with its last version that did not, if it has one."""
    if not change.finishes:
        return
    since = min(change.finishes)
    lessons = {
        node.id: node
        for node in tree.nodes.values()
        if node.status == "active" and node.position > since and is_lesson_of(node, change.current)
    }
    earlier: dict[str, NodeState] = {}
    for old in sorted((old for old in tree.history if old.id in lessons), key=lambda old: old.version):
        if old.content and (old.position < since or change.current.id not in old.sources):
            earlier[old.id] = old
    for lesson in lessons.values():
        yield lesson, earlier.get(lesson.id)
