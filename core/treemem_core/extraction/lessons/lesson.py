"""Defines what all kinds of lesson share. A lesson is stored as the `state` of an experience node."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar

from pydantic import BaseModel

from treemem_core.extraction.lessons.slots import renumber_slots

_MAX_COUNTED_TASKS = 200
_MAX_SUCCEEDED_CASES = 5
_MAX_FAILED_CASES = 3
# Each label in English, then in Chinese.
_LABELS = {
    "succeeded": ("Worked for: ", "成功经验，适用于："),
    "failed": ("Did not work for: ", "失败教训，适用于："),
    "plan": ("Plan that worked: ", "有效的计划："),
    "steps": ("Steps that worked: ", "有效的步骤："),
    "key": ("Key steps, which led to the last one: ", "关键步骤（最后一步依赖它们）："),
    "furthest": ("The run that got furthest did: ", "进展最远的一次完成了："),
    "tried": ("Steps that were tried: ", "尝试过的步骤："),
    "stages": ("Stages: ", "阶段："),
    "avoid": ("Avoid, as only failed runs did this: ", "应避免（只见于失败的任务）："),
    "skipped": ("Do not skip, as failed runs did: ", "不要遗漏（失败的任务漏了这些）："),
    "failed_steps": ("Steps that failed: ", "失败的步骤："),
    "failures": ("Tools that failed: ", "失败的工具："),
    "outcome": ("Result: ", "结果："),
    "runs": ("Runs: ", "次数："),
    "counts": ("{} succeeded, {} failed", "成功 {} 次，失败 {} 次"),
    "error": ("Error from {}: ", "{} 报错："),
    "call": ("Failed call: ", "失败的调用："),
    "mend": ("Mended by: ", "解决办法："),
    "guess": ("What worked next: ", "随后成功的调用："),
    "mended": (", mended by ", "，解决办法："),
    "retry": ("the same call again", "重试同一调用"),
    "arguments": ("Calls of {} that worked: ", "{} 的有效调用："),
    "why": ("Why: ", "原因："),
}


class Case(BaseModel):
    """What one task added to a lesson."""

    task: str
    """The id of the task's branch."""
    succeeded: bool
    chinese: bool = False
    sources: list[str] = []
    """The ids of the nodes that it quotes."""


C = TypeVar("C", bound=Case)


class Lesson(BaseModel, Generic[C]):
    """What some tasks taught. Its text follows from its cases alone, so any task can be taken out again."""

    kind: str
    cases: list[C] = []
    """The latest cases, oldest first."""
    outcomes: dict[str, bool] = {}
    """Whether each of the latest tasks succeeded, by the id of its branch. It goes back beyond the cases."""
    why: str = ""
    """An LLM's explanation of the cases."""

    @abstractmethod
    def lines(self) -> Iterable[tuple[str, str]]:
        """Returns the label and the text of each line. A line with no text is left out."""

    def tools(self) -> list[str]:
        """Returns the names of the tools and programs that it is about, in lower case."""
        return []

    def text(self) -> str:
        """Returns the text of its node, in the language of the latest task."""
        lines = [*self.lines(), (self.label("why"), self.why)]
        return renumber_slots("\n".join(label + text for label, text in lines if text))

    def label(self, name: str) -> str:
        """Returns a label in the language of the latest task."""
        return _LABELS[name][self.cases[-1].chinese]

    def add(self, case: C) -> None:
        """Adds a task's case, in place of any that the task added before."""
        self.remove(case.task)
        self.outcomes = dict([*self.outcomes.items(), (case.task, case.succeeded)][-_MAX_COUNTED_TASKS:])
        self.cases.append(case)
        alike = [other for other in self.cases if other.succeeded == case.succeeded]
        if len(alike) > (_MAX_SUCCEEDED_CASES if case.succeeded else _MAX_FAILED_CASES):
            self.cases.remove(alike[0])

    def remove(self, task_id: str) -> None:
        """Takes out what a task added, with the explanation, which may rest on it."""
        self.outcomes.pop(task_id, None)
        self.cases = [case for case in self.cases if case.task != task_id]
        self.why = ""

    def sources(self) -> list[str]:
        """Returns the ids of the nodes that it quotes, and then those of its tasks, with the latest last."""
        quoted = [id for case in self.cases for id in case.sources]
        tasks = [*(case.task for case in self.cases if case.task not in self.outcomes), *self.outcomes]
        return [*dict.fromkeys(id for id in quoted if id not in tasks), *tasks]
