"""Changes a task's plan: lists its steps anew, adds to them, and sets their statuses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from treemem_core.tree import plans
from treemem_core.tree.draft import Draft
from treemem_core.tree.plans import FINISHED, PlanEntry
from treemem_core.tree.state import NodeState, TaskState, layer_of
from treemem_schemas import ids
from treemem_schemas.events import PlannedStep, step_id

# A writer limits the steps of one event. Beyond this many, a plan does not grow by additions.
_MAX_GROWN_STEPS = 1000
_UNHIDDEN: dict[str, Any] = {"status": "active", "hidden_by": [], "hidden_status": None, "purged": None}


def title_hash(key: str | None) -> str:
    """Returns the part of a step's key that all steps with its title share."""
    return (key or "").removeprefix("step:").partition(":")[0]


class PlanEditor:
    """Makes one event's changes to the plan of one task, in a draft.

    `texts` holds the event's titles and results by node id, and lacks any that were erased. `turn` is the
    turn in which they were read, if they were.
    """

    def __init__(
        self, draft: Draft, task: TaskState, texts: Mapping[str, str], turn: NodeState | None = None
    ) -> None:
        self._draft, self._task, self._texts, self._turn = draft, task, texts, turn
        self._step_ids = list(task.steps)

    @property
    def task(self) -> TaskState:
        """The task, as the changes so far leave it."""
        return plans.with_plan(self._task, self._draft.nodes(self._step_ids))

    @property
    def plan(self) -> list[PlanEntry]:
        """The plan, as the changes so far leave it."""
        return plans.visible_plan(self._draft.nodes(self._step_ids))

    def replace(self, listed: list[PlannedStep], kept: Sequence[NodeState] = ()) -> None:
        """Makes the listed steps the plan, with the `kept` leaves after them. All others are superseded."""
        matches, kept = self.match(listed), kept[: max(0, _MAX_GROWN_STEPS - len(listed))]
        dropped = self._draft.nodes(
            sorted(set(self._step_ids) - {*map(self._id_of, listed), *(s.id for s in kept)})
        )
        self._step_ids = []
        self._place(listed, matches)
        for number, step in enumerate(kept, sum("." not in one.number for one in listed) + 1):
            if (step.step_number, step.parent_id) != (str(number), self._task.id):
                self._draft.revise(step, step_number=str(number), parent_id=self._task.id)
            self._step_ids.append(step.id)
        for step in (step for step in dropped if step.step_number):
            ended = {"status": "superseded", "valid_until": self._draft.entry.time}
            self._draft.revise(step, step_number=None, **(ended if step.status == "active" else {}))

    def append(self, listed: list[PlannedStep]) -> None:
        """Adds steps that the plan does not have after its last one, all at the top level."""
        numbers = [plans.reading_order(step)[0] for step in self._draft.nodes(self._step_ids)]
        numbered = enumerate(listed[: max(0, _MAX_GROWN_STEPS - len(numbers))], max(numbers, default=0) + 1)
        self._place([step.model_copy(update={"number": str(number)}) for number, step in numbered], {})

    def match(self, listed: list[PlannedStep]) -> dict[str, NodeState]:
        """Returns, by key, the step of the present plan that has each listed step's title, if one has.

        Of several steps with one title, one whose parent also has the right title is preferred.
        """
        present = {step.id: step for step in self._draft.nodes(self._step_ids) if step.step_number}
        titles = {step.id: title_hash(step.key) for step in present.values()}
        parent_titles = {step.number: title_hash(step.key) for step in listed}
        matches = {step.key: present.pop(id) for step in listed if (id := self._id_of(step)) in present}
        by_title: dict[str, list[NodeState]] = defaultdict(list)
        for old in present.values():
            by_title[titles[old.id]].append(old)
        for needs_same_parent in (True, False):
            for step in (step for step in listed if step.key not in matches):
                rivals = by_title[title_hash(step.key)]
                parent = parent_titles.get(step.number.rpartition(".")[0])
                for index, old in enumerate(rivals):
                    if not needs_same_parent or titles.get(old.parent_id or "") == parent:
                        matches[step.key] = rivals.pop(index)
                        break
        return matches

    def set_status(self, step: NodeState, status: str) -> None:
        """Gives one step another status, and takes its result away. With the same status, nothing changes."""
        step, agent = self._draft.node(step.id), self._draft.entry.event.agent
        if step.step_status == "done" and status != "done":  # what came of it no longer stands
            for result in self._draft.nodes([step.step_result] if step.step_result else []):
                self._draft.annotate(result, valid_until=self._draft.entry.time)
        if step.step_status != status:
            self._draft.revise(step, step_status=status, step_result=None, agent=agent)

    def mark(self, number: str, status: str) -> NodeState | None:
        """Marks the step with a number, and returns it. Returns None if the plan has no such step.

        A parent passes the mark on to the leaves below it, since its status follows from theirs. Whoever
        marks a step as `doing` takes it over.
        """
        if number not in self._branches:
            return None
        step_id, leaf_ids = self._branches[number]
        leaves = self._draft.nodes(leaf_ids)
        if leaf_ids != [step_id] and status != "todo":
            unfinished = [leaf for leaf in leaves if leaf.step_status not in FINISHED]
            in_order = sorted(unfinished, key=lambda leaf: leaf.step_status != "doing")
            leaves = unfinished if status in FINISHED else in_order[:1] or leaves[-1:]
        for leaf in leaves:
            if leaf.step_status == status == "doing" and leaf.agent != self._draft.entry.event.agent:
                self._draft.revise(leaf, agent=self._draft.entry.event.agent)
            self.set_status(leaf, status)
        return self._draft.node(step_id)

    def begun_at(self, number: str) -> NodeState:
        """Returns the first leaf that is `doing` at or below a step which has just been marked so."""
        leaves = self._draft.nodes(self._branches[number][1])
        return next(leaf for leaf in leaves if leaf.step_status == "doing")

    @cached_property
    def _branches(self) -> dict[str, tuple[str, list[str]]]:
        """For each number, the ids of the step and of its leaves. Marks come after all are placed."""
        branches: dict[str, tuple[str, list[str]]] = {}
        for entry in self.plan:
            branches[entry.number] = (entry.node.id, [])
            parts = entry.number.split(".")
            for depth in range(len(parts) if entry.is_leaf else 0):
                if branch := branches.get(".".join(parts[: depth + 1])):
                    branch[1].append(entry.node.id)
        return branches

    def add_result(self, node_id: str, parent_id: str | None, **fields: Any) -> None:
        """Adds a node of the type `result`, which hangs from a step or else from the task's stage."""
        path = ids.task_path(self._task.name, self._task.stage_of(self._draft.entry.event.agent))
        self._add_node(node_id, "result", path, parent_id=parent_id or ids.branch_id(path), **fields)

    def steps_of_others(self) -> list[PlanEntry]:
        """Returns the steps that were read in the turns of agents other than this event's."""
        plan, agent = self.plan, self._draft.entry.event.agent
        turns = self._draft.nodes([id for entry in plan for id in entry.node.sources])
        foreign = {turn.id for turn in turns if turn.agent != agent}
        return [entry for entry in plan if not foreign.isdisjoint(entry.node.sources)]

    def note_repetition(self, step_id: str) -> None:
        """Links a step to a turn that lists it again, so that erasing the step reaches that turn."""
        if self._turn:
            self._draft.link_repeating(step_id, self._turn.id)

    def _id_of(self, step: PlannedStep) -> str:
        return step_id(self._task.name, step.key)

    def _place(self, listed: list[PlannedStep], matches: Mapping[str, NodeState]) -> None:
        """Puts steps at the end of the plan. Each keeps the status and the result of its match."""
        parent_ids = {"": self._task.id}
        for step in listed:
            node_id, match = self._id_of(step), matches.get(step.key)
            fields: dict[str, Any] = {
                "parent_id": parent_ids[step.number.rpartition(".")[0]],
                "step_number": step.number,
                "step_status": match.step_status if match else "todo",
                "step_result": match.step_result if match else None,
                "agent": match.agent if match else self._draft.entry.event.agent,
            }
            self._put_step(node_id, step.key, fields)
            self.note_repetition(node_id)
            if step.status:
                self.set_status(self._draft.node(node_id), step.status)
            parent_ids[step.number] = node_id
            self._step_ids.append(node_id)

    def _put_step(self, node_id: str, key: str, fields: dict[str, Any]) -> None:
        """Makes a step's node, brings it back with its title, or makes a new version if a field differs."""
        old = next(iter(self._draft.nodes([node_id])), None)
        if old is None:
            self._add_node(node_id, "goal", ids.task_path(self._task.name), key=key, **fields)
        elif old.status != "active" or old.purged or not old.step_number:
            ended = dict.fromkeys(("valid_until", "superseded_by", "archived_at", "absorbed_by"))
            written = {"content": self._content(node_id), "sources": self._source_ids()}
            self._draft.revise(old, **fields, **_UNHIDDEN, **ended, **written)
            self._draft.link(node_id, self._source_ids())
        elif any(getattr(old, name) != value for name, value in fields.items()):
            self._draft.revise(old, **fields)

    def _add_node(self, node_id: str, node_type: str, path: str, **fields: Any) -> None:
        entry = self._draft.entry
        fields.setdefault("agent", entry.event.agent)
        self._task.node_count += 1
        node = NodeState(
            id=node_id,
            path=path,
            layer=layer_of(node_type),
            type=node_type,
            task=self._task.name,
            source="agent",
            sources=self._source_ids(),
            at=entry.time,
            created_at=entry.time,
            updated_at=entry.time,
            created_position=entry.position,
            position=entry.position,
            content=self._content(node_id),
            **fields,
        )
        self._draft.put(node)
        self._draft.link(node_id, node.sources)

    def _content(self, node_id: str) -> dict[str, Any] | None:
        return {"text": self._texts[node_id]} if node_id in self._texts else None

    def _source_ids(self) -> list[str]:
        return [self._turn.id] if self._turn else []


def renumber(draft: Draft, task: TaskState, changed_ids: list[str]) -> TaskState:
    """Makes a plan whole after an undo has changed some of its steps, and returns the task with that plan.

    A revert leaves alone the steps that others have written since, so two steps may have the same number,
    and a step's parent may be gone. Such a step moves to the top level.
    """
    steps = [step for step in draft.nodes([*task.steps, *changed_ids]) if step.step_number]
    steps.sort(key=lambda step: (plans.reading_order(step), step.created_position, step.id))
    numbers: dict[str | None, str] = {}
    child_counts: dict[str | None, int] = defaultdict(int)
    for step in steps:
        parent_id = step.parent_id if step.parent_id in numbers else task.id
        child_counts[parent_id] += 1
        prefix = f"{numbers[parent_id]}." if parent_id in numbers else ""
        numbers[step.id] = f"{prefix}{child_counts[parent_id]}"
        if (step.step_number, step.parent_id) != (numbers[step.id], parent_id):
            draft.mark(step, step_number=numbers[step.id], parent_id=parent_id)
    return plans.with_plan(task, draft.nodes([step.id for step in steps]))
