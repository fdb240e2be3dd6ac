"""Finds the lessons that a task adds to, and writes their new versions to an extraction's result."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from treemem_core.extraction.lessons.goal_lesson import GoalLesson
from treemem_core.extraction.lessons.lesson import Case, Lesson
from treemem_core.extraction.lessons.runs import Run
from treemem_core.extraction.lessons.tool_lessons import ErrorLesson, UsageLesson
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.terms import word_terms
from treemem_core.tree.state import NodeState, TaskState
from treemem_schemas import ids
from treemem_schemas.events.worker_events import ExtractedNode, Repeat

AnyLesson = GoalLesson | ErrorLesson | UsageLesson
L = TypeVar("L", ErrorLesson, UsageLesson)
_STORED: TypeAdapter[AnyLesson] = TypeAdapter(Annotated[AnyLesson, Field(discriminator="kind")])
_MAX_GOAL_CANDIDATES = 30
_IDS_PER_LOOKUP = 8
# The nodes of one event are listed by id, and these ids put a task's goal first, then its errors.
_ID_PREFIXES = {"error": "ffe", "usage": "fff"}


def stored_lesson(node: NodeState) -> AnyLesson | None:
    """Returns a node's lesson, or None if a writer or an earlier release wrote the node."""
    if node.stated or node.type != "experience":
        return None
    try:
        return _STORED.validate_python((node.content or {}).get("state"))
    except ValidationError:
        return None


def tool_tag(name: str) -> str:
    """Returns the tag of the lessons about a tool."""
    return f"tool:{name.lower()}"


def write_lesson(result: ExtractionResult, node_id: str, lesson: Lesson[Any], at: datetime) -> None:
    """Adds a lesson's node, or its next version, to a result."""
    node = ExtractedNode(
        id=node_id, type="experience", path=ids.EXPERIENCE, source="agent", sources=lesson.sources(), at=at
    )
    result.add_node(
        node,
        text=lesson.text(),
        tags=list(map(tool_tag, lesson.tools())),
        metadata={"lesson": lesson.kind},
        state=lesson.model_dump(exclude_defaults=True) | {"kind": lesson.kind},
    )


def _tool_lesson_id(kind: str, key: str, number: int) -> str:
    return _ID_PREFIXES[kind] + ids.derive("lesson", key, str(number))[3:]


@dataclass
class Page:
    """A lesson that is being revised. `node` is None if it is new."""

    id: str
    lesson: Lesson[Any]
    node: NodeState | None = None


class LessonBook:
    """Revises a space's lessons for one finished task. Nothing reaches the result before `save`."""

    def __init__(self, reader: Reader, task: TaskState, latest: list[NodeState]) -> None:
        """`latest` holds the latest experience nodes, as earlier tasks of the batch have left them."""
        self._reader, self._task, self._latest = reader, task, latest
        self._pages: dict[str, Page] = {}

    def take_out_task(self) -> bool | None:
        """Takes out what the task taught when it was finished before. Returns whether it succeeded then."""
        outcome = None
        for node in self._current(self._reader.experiences_from(self._task.id)):
            if (lesson := stored_lesson(node)) and self._task.id in lesson.outcomes:
                outcome = lesson.outcomes[self._task.id]
                lesson.remove(self._task.id)
                self._pages[node.id] = Page(node.id, lesson, node)
        return outcome

    def for_goal(self, run: Run, new_id: str) -> Page:
        """Returns the lesson for a run's kind of goal. If there is none, it makes one with `new_id`."""
        similar = self._reader.experiences_with_terms(word_terms(run.goal), _MAX_GOAL_CANDIDATES)
        own = [page.node for page in self._pages.values() if page.node]
        best, best_likeness = Page(new_id, GoalLesson()), 0.0
        for node in self._current([*own, *similar, *self._latest]):
            lesson = stored_lesson(node)
            if isinstance(lesson, GoalLesson) and (likeness := lesson.likeness(run)) > best_likeness:
                best, best_likeness = self._pages.get(node.id) or Page(node.id, lesson, node), likeness
        return best

    def for_tool(self, empty: L, key: str) -> Page:
        """Returns the lesson of a kind that has a key, or else a page that holds `empty`.

        Its id follows from the key. Once it has been forgotten, erased or reworded, the next id is used.
        """
        start = 0
        while True:
            node_ids: list[str] = [
                _tool_lesson_id(empty.kind, key, start + n) for n in range(_IDS_PER_LOOKUP)
            ]
            nodes = {node.id: node for node in [*self._reader.nodes(node_ids), *self._latest]}
            for node_id in node_ids:
                if not (node := nodes.get(node_id)):
                    return Page(node_id, empty)
                if node.status == "active" and (lesson := stored_lesson(node)):
                    return self._pages.get(node_id) or Page(node_id, lesson, node)
            start += _IDS_PER_LOOKUP

    def add(self, page: Page, case: Case) -> None:
        """Adds the task's case to a lesson."""
        page.lesson.add(case)
        self._pages[page.id] = page

    def save(self, result: ExtractionResult) -> None:
        """Adds the changed lessons to a result, and discards those that have no case left."""
        task = self._task
        for page in self._pages.values():
            if page.node:
                result.depend_on(page.node)
            if not page.lesson.cases:
                result.discarded.append(page.id)
                continue
            write_lesson(result, page.id, page.lesson, task.updated_at)
            if page.node and task.id not in page.node.sources and task.status == "succeeded":
                result.repeats.append(Repeat(of=page.id, by=task.id))
            sources, content = page.lesson.sources(), result.contents[page.id].model_dump()
            template = page.node or next(self._reader.nodes([task.id]))
            self._latest.insert(
                0, replace(template, id=page.id, type="experience", sources=sources, content=content)
            )
        newest = {node.id: node for node in reversed(self._latest) if node.id not in result.discarded}
        self._latest[:] = reversed(newest.values())

    def _current(self, nodes: list[NodeState]) -> list[NodeState]:
        """Returns each node once, as the batch has left it."""
        latest = {node.id: node for node in self._latest}
        return list({node.id: latest.get(node.id, node) for node in nodes}.values())
