"""Turns a finished task into an experience node, and credits or blames the memories that the task used."""

import re
from dataclasses import replace
from itertools import groupby

from pydantic import BaseModel, ValidationError

from treemem_core.extraction.filters import is_injection
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.terms import terms
from treemem_core.languages.tokens import clip, is_chinese
from treemem_core.prompts.progress import Progress
from treemem_core.tree.state import NodeState, TaskState
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNode, Repeat

# Each label in English, then in Chinese.
_LABELS = {
    "succeeded": ("Worked for: ", "成功经验，适用于："),
    "failed": ("Did not work for: ", "失败教训，适用于："),
    "steps": ("Steps that worked: ", "有效的步骤："),
    "stages": ("Stages: ", "阶段："),
    "failures": ("Tools that failed: ", "失败的工具："),
    "outcome": ("Result: ", "结果："),
}
_SITE = re.compile(r"https?://(?:www\.)?([\w.-]*\w)")
_MAX_GOALS = 3
_MAX_SITES = 3
_MAX_STEPS = 16
_MAX_FAILURES = 5
_MAX_SOURCES = 200
_MAX_QUOTE_TOKENS = 50
_MAX_ERROR_TOKENS = 25


class Lesson(BaseModel):
    """What one or more tasks taught. It is stored as an experience node's `state`, so its fields stay."""

    status: str
    """How the tasks ended: `succeeded` or `failed`."""
    goals: list[str]
    """The goals of the tasks, which tell a later task whether the lesson applies to it."""
    steps: list[str]
    """The names of the tools that worked, in order."""
    stages: list[str]
    sites: list[str]
    """The host names in the arguments of those tools."""
    failures: dict[str, str]
    """The error of each tool that failed, by the tool's name."""
    outcome: str
    """The text of the task's last `result` node."""

    def text(self) -> str:
        """Returns the experience node's text, in the language of the goals."""
        language = int(is_chinese(self.goals))
        sites = f" ({', '.join(self.sites)})" if self.sites else ""
        lines = {
            self.status: " | ".join(self.goals),
            "steps": " → ".join(self.steps) + sites,
            "stages": " → ".join(self.stages),
            "failures": "; ".join(f"{name} ({error})" for name, error in self.failures.items()),
            "outcome": self.outcome,
        }
        return "\n".join(_LABELS[label][language] + text for label, text in lines.items() if text)

    def matches(self, other: "Lesson") -> bool:
        """Returns whether two tasks took much the same actions to the same end.

        The more alike their goals are, the more their actions may differ.
        """
        actions = [{*lesson.steps, *lesson.stages, *lesson.failures} for lesson in (self, other)]
        if self.status != other.status or self.sites != other.sites or not all(actions):
            return False
        action_overlap = _jaccard(*actions)
        goal_overlap = max(_jaccard({*terms(a)}, {*terms(b)}) for a in self.goals for b in other.goals)
        if action_overlap == 1:
            return goal_overlap >= 0.15 or bool(self.sites)
        return action_overlap >= 0.5 and goal_overlap >= 0.4


def reflect(
    reader: Reader,
    result: ExtractionResult,
    task: TaskState,
    progress: Progress,
    experiences: list[NodeState],
) -> None:
    """Adds a finished task's experience to `result`, merged with an earlier one that matches it.

    `experiences` holds the space's experience nodes, latest first. It is updated in place to what the result
    would leave, for the next task of the same batch.
    """
    memories = reader.task_memories(task.name)
    _credit_used_memories(reader, result, task, memories)
    lesson, quoted_ids = _lesson_from(task, progress, memories)
    if not (lesson.steps or lesson.stages or lesson.failures or lesson.outcome):
        return
    nodes = list(reader.nodes([task.id, *quoted_ids]))
    result.depend_on(*nodes)
    sources = [node.id for node in nodes]
    node_id = result.new_id("experience", task.id, task.finished or "")
    for old in experiences:
        old_lesson = _stored_lesson(old)
        if old_lesson and old_lesson.matches(lesson):
            result.depend_on(old)
            if task.id not in old.sources:
                result.repeats.append(Repeat(of=old.id, by=task.id))
            lesson.goals = list(dict.fromkeys([*old_lesson.goals, *lesson.goals]))[-_MAX_GOALS:]
            lesson.failures = _latest_failures(old_lesson.failures | lesson.failures)
            node_id = old.id
            sources = list(dict.fromkeys([*old.sources, *sources]))[-_MAX_SOURCES:]
            experiences.remove(old)
            break
    state = lesson.model_dump()
    node = ExtractedNode(
        id=node_id,
        type="experience",
        path=ids.EXPERIENCE,
        source="agent",
        sources=sources,
        at=task.updated_at,
    )
    result.add_node(node, text=lesson.text(), state=state)
    experiences.insert(0, replace(nodes[0], id=node_id, sources=sources, content={"state": state}))


def _credit_used_memories(
    reader: Reader, result: ExtractionResult, task: TaskState, memories: list[NodeState]
) -> None:
    """Marks the outside memories that a task read or cited as having helped it, or hindered it."""
    cited = [source for memory in memories if memory.stated for source in memory.sources]
    nodes = reader.nodes([*reader.ids_used_by(task), *cited])
    used = [node for node in nodes if node.layer != "observation" and node.task != task.name]
    if task.status == "succeeded":
        result.helped += [node.id for node in used]
    else:  # a failure does not make what the user demanded any less binding
        result.hindered += [node.id for node in used if (node.type, node.source) != ("constraint", "user")]


def _lesson_from(task: TaskState, progress: Progress, memories: list[NodeState]) -> tuple[Lesson, list[str]]:
    """Returns a task's lesson, and the ids of the nodes that it quotes.

    Experience is shown as the agent's own words, so it quotes nothing from the web and no injected order.
    """
    memories = [node for node in memories if node.source != "web" and not is_injection(node)]
    goals = [node for node in memories if node.type == "goal" and node.stated][:1]
    results = [node for node in memories if node.type == "result"][-1:]
    stages = [node for node in memories if node.parent_id == task.id and node.layer == "branch"]
    done = [step for step in progress.steps if step.state == "done"]
    failures = {step.name: step for step in progress.steps if step.state == "failed" or step.error}
    errors = {name: step.result if step.state == "failed" else step.error for name, step in failures.items()}
    sites = {site: step for step in done for site in _SITE.findall(step.arguments)}

    last_of_each_tool = {step.name: step for step in done}
    quoted_ids = [node.id for node in goals + results]
    for step in [*failures.values(), *sites.values(), *last_of_each_tool.values()]:
        quoted_ids += step.sources
    goal = task.name
    if goals:
        goal = node_text(goals[0])
    elif progress.goal and not progress.goal.outdated:
        goal = progress.goal.text
        quoted_ids.append(progress.goal.source)

    lesson = Lesson(
        status=task.status,
        goals=[_quote(goal)],
        steps=_condense([*progress.earlier, *(step.name for step in done)]),
        stages=_condense([ids.unescape_segment(stage.path.rpartition("/")[2]) for stage in stages]),
        sites=list(sites)[:_MAX_SITES],
        failures=_latest_failures({name: clip(error, _MAX_ERROR_TOKENS) for name, error in errors.items()}),
        outcome=_quote(node_text(results[0])) if results else "",
    )
    return lesson, quoted_ids


def _quote(text: str) -> str:
    return clip(" ".join(text.split()), _MAX_QUOTE_TOKENS)


def _latest_failures(failures: dict[str, str]) -> dict[str, str]:
    return dict(list(failures.items())[-_MAX_FAILURES:])


def _condense(names: list[str]) -> list[str]:
    """Drops immediate repeats from a sequence. Of a long one, it keeps only the first use of each name."""
    sequence = [name for name, _ in groupby(names)]
    return sequence if len(sequence) <= _MAX_STEPS // 2 else list(dict.fromkeys(sequence))[:_MAX_STEPS]


def _stored_lesson(node: NodeState) -> Lesson | None:
    """Returns an experience node's lesson, or None if a writer wrote or reworded the node."""
    try:
        return None if node.stated else Lesson.model_validate((node.content or {}).get("state"))
    except ValidationError:
        return None


def _jaccard(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)
