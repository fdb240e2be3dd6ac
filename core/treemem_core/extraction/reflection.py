"""Turns a finished task into experience, and credits the memories that it used."""

import re
from dataclasses import replace
from itertools import groupby

from pydantic import BaseModel, ValidationError

from treemem_core.extraction.gate import gives_orders
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.terms import terms
from treemem_core.languages.tokens import clip, is_chinese
from treemem_core.prompts.progress import Progress, Step
from treemem_core.tree.state import NodeState, TaskState
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNode, Repeat

# English, then Chinese.
_WORDS = {
    "succeeded": ("Worked for: ", "成功经验，适用于："),
    "failed": ("Did not work for: ", "失败教训，适用于："),
    "steps": ("Steps that worked: ", "有效的步骤："),
    "stages": ("Stages: ", "阶段："),
    "failures": ("Tools that failed: ", "失败的工具："),
    "outcome": ("Result: ", "结果："),
}
_SITE = re.compile(r"https?://(?:www\.)?([\w.-]*\w)")
_MOST_GOALS, _MOST_STEPS, _MOST_FAILURES, _MOST_SOURCES, _TOKENS = 3, 16, 5, 200, 50


class Lesson(BaseModel):
    """`goals` are the conditions: the tasks on which it was learnt."""

    status: str
    goals: list[str]
    steps: list[str]
    stages: list[str]
    sites: list[str]
    failures: dict[str, str]
    outcome: str

    def text(self) -> str:
        language = int(is_chinese(self.goals))
        parts = {
            self.status: " | ".join(self.goals),
            "steps": " → ".join(self.steps) + f" ({', '.join(self.sites)})" * bool(self.sites),
            "stages": " → ".join(self.stages),
            "failures": "; ".join(f"{name} ({error})" for name, error in self.failures.items()),
            "outcome": self.outcome,
        }
        return "\n".join(_WORDS[part][language] + text for part, text in parts.items() if text)

    def recurs_in(self, other: "Lesson") -> bool:
        """The same way, to the same end: the nearer the goals are, the more the ways may differ."""
        ways = [{*lesson.steps, *lesson.stages, *lesson.failures} for lesson in (self, other)]
        if self.status != other.status or self.sites != other.sites or not all(ways):
            return False
        goals = max(
            _overlap({*terms(one)}, {*terms(another)}) for one in self.goals for another in other.goals
        )
        way = _overlap(*ways)
        return (way == 1 and (goals >= 0.15 or bool(self.sites))) or (way >= 0.5 and goals >= 0.4)


def reflect(
    material: Reader,
    result: ExtractionResult,
    task: TaskState,
    progress: Progress,
    experiences: list[NodeState],
) -> None:
    """Keeps `experiences` as the result would leave them, for the next task of the same batch."""
    memories = material.task_memories(task.name)
    cited = [source for memory in memories if memory.stated for source in memory.sources]
    used = [
        n
        for n in material.nodes([*material.ids_used_by(task), *cited])
        if n.layer != "observation" and n.task != task.name
    ]
    if task.status == "succeeded":
        result.helped += [node.id for node in used]
    else:  # a failure does not make what the user demanded any less binding
        result.hindered += [node.id for node in used if (node.type, node.source) != ("constraint", "user")]

    lesson, sources = _lesson(task, progress, memories)
    if not (lesson.steps or lesson.stages or lesson.failures or lesson.outcome):
        return
    nodes = list(material.nodes([task.id, *sources]))
    result.read(*nodes)
    sources = [node.id for node in nodes]
    node_id = result.new_id("experience", task.id, task.finished or "")
    for old in experiences:
        if (known := _lesson_of(old)) and known.recurs_in(lesson):
            result.read(old)
            result.repeats += [Repeat(of=old.id, by=task.id)] * (task.id not in old.sources)
            lesson.goals = list(dict.fromkeys([*known.goals, *lesson.goals]))[-_MOST_GOALS:]
            lesson.failures = dict([*(known.failures | lesson.failures).items()][-_MOST_FAILURES:])
            node_id, sources = old.id, list(dict.fromkeys([*old.sources, *sources]))[-_MOST_SOURCES:]
            experiences.remove(old)
            break
    state = lesson.model_dump()
    at = task.updated_at
    drawn = ExtractedNode(
        id=node_id, type="experience", path=ids.EXPERIENCE, source="agent", sources=sources, at=at
    )
    result.draw(drawn, text=lesson.text(), state=state)
    experiences.insert(0, replace(nodes[0], id=node_id, sources=sources, content={"state": state}))


def _lesson(task: TaskState, progress: Progress, memories: list[NodeState]) -> tuple[Lesson, list[str]]:
    """Also gives the nodes whose words it holds. It is shown as the agent's own, so none is untrusted."""
    memories = [node for node in memories if node.source != "web" and not gives_orders(node)]
    goals = [node for node in memories if node.type == "goal" and node.stated][:1]
    results = [node for node in memories if node.type == "result"][-1:]
    asked = None if goals or not progress.goal or progress.goal.outdated else progress.goal
    goal = node_text(goals[0]) if goals else asked.text if asked else task.name
    stages = [
        node.path.rpartition("/")[2]
        for node in memories
        if node.parent_id == task.id and node.layer == "branch"
    ]
    done = [step for step in progress.steps if step.state == "done"]
    failures = {step.name: step for step in progress.steps if step.state == "failed" or step.error}
    sites = {site: step for step in done for site in _SITE.findall(step.arguments)}
    lesson = Lesson(
        status=task.status,
        goals=[clip(" ".join(goal.split()), _TOKENS)],
        steps=_way([*progress.earlier, *(step.name for step in done)]),
        stages=_way([ids.unescape_segment(stage) for stage in stages]),
        sites=list(sites)[:3],
        failures={
            name: clip(_error(step), _TOKENS // 2) for name, step in [*failures.items()][-_MOST_FAILURES:]
        },
        outcome=clip(" ".join(node_text(results[0]).split()), _TOKENS) if results else "",
    )
    steps = [*failures.values(), *sites.values(), *{step.name: step for step in done}.values()]
    sources = [node.id for node in goals + results] + [source for step in steps for source in step.sources]
    return lesson, sources + ([asked.source] if asked else [])


def _error(step: Step) -> str:
    return step.result if step.state == "failed" else step.error


def _way(names: list[str]) -> list[str]:
    """A long run is told by the order in which it first did each thing."""
    runs = [name for name, _ in groupby(names)]
    return runs if len(runs) <= _MOST_STEPS // 2 else list(dict.fromkeys(runs))[:_MOST_STEPS]


def _lesson_of(node: NodeState) -> Lesson | None:
    try:
        return None if node.stated else Lesson.model_validate((node.content or {}).get("state"))
    except ValidationError:
        return None


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)
