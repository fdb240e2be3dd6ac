"""Condenses a finished task, of any length, into a run: its goal, its plan, its calls and its failures."""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import groupby

from pydantic import Field

from treemem_core.extraction.filters import is_injection
from treemem_core.extraction.lessons.actions import Action, ActionReader
from treemem_core.extraction.lessons.calls import Call
from treemem_core.extraction.lessons.lesson import Case
from treemem_core.extraction.lessons.mends import WINDOW_ACTIONS, Failure, failure_of
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.languages.tokens import clip, is_chinese
from treemem_core.tree.state import NodeState, TaskState
from treemem_schemas import ids

_MAX_CALLS = 40
_MAX_FAILURES = 12
_MAX_TITLES = 16
_MAX_QUOTE_TOKENS = 60
_MAX_TITLE_TOKENS = 20
_MAX_TURNS_OF_A_MEMORY = 4


class Run(Case):
    """What one task did for its goal."""

    goal: str
    """The task's goal or first request, or else its name."""
    plan: list[str] = Field(default_factory=list)
    """The titles of the steps that were done."""
    failed_steps: list[str] = Field(default_factory=list)
    """The titles of the steps that failed, each with its result."""
    stages: list[str] = Field(default_factory=list)
    calls: list[Call] = Field(default_factory=list)
    """The calls that worked, in order."""
    failures: list[Failure] = Field(default_factory=list)
    outcome: str = ""
    """The text of its last `result` node."""


class _Condenser:
    """Keeps a bounded number of a task's calls and failures."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.failures: dict[str, Failure] = {}

    def take(self, actions: Iterable[Action]) -> None:
        window: deque[Action] = deque()
        for action in actions:
            if action.error is None:
                self._add_call(action.call)
            window.append(action)
            if len(window) > WINDOW_ACTIONS:
                self._add_if_failed(window.popleft(), window)
        while window:
            self._add_if_failed(window.popleft(), window)

    def _add_call(self, call: Call) -> None:
        """Adds a call. To make room, it drops the last but one of the kind that is most frequent."""
        if self.calls and (self.calls[-1].tool, self.calls[-1].arguments) == (call.tool, call.arguments):
            return
        self.calls.append(call)
        if len(self.calls) > _MAX_CALLS:
            kinds = [kept.kind for kept in self.calls]
            ((kind, count),) = Counter(kinds).most_common(1)
            places = [place for place, other in enumerate(kinds) if other == kind]
            del self.calls[places[-2] if count > 1 else _MAX_CALLS // 2]

    def _add_if_failed(self, action: Action, following: Iterable[Action]) -> None:
        """Keeps the latest failure with each error, unless an earlier one has a better mend."""
        if action.error is None:
            return
        new = failure_of(action, list(following))
        old = self.failures.pop(new.key, new)
        self.failures[new.key] = max(new, old, key=lambda one: one.certainty)
        if len(self.failures) > _MAX_FAILURES:
            del self.failures[min(self.failures, key=lambda key: self.failures[key].certainty)]


def read_run(reader: Reader, task: TaskState, memories: list[NodeState]) -> Run:
    """Returns the run of a finished task, whose active memories and branches are `memories`."""
    actions, kept = ActionReader(), _Condenser()
    kept.take(actions.read(reader.task_turns(task.name, "", task.finished or "")))
    memories = [node for node in memories if node.source != "web" and not is_injection(node)]
    stages = [node for node in memories if node.parent_id == task.id and node.layer == "branch"]
    goal = next((node for node in memories if node.type == "goal" and node.stated), actions.request)
    memories = [node for node in memories if not actions.repeats_a_page(node_text(node)[:1000])]
    results = [node for node in memories if node.type == "result"][-1:]

    def quote(node: NodeState, max_tokens: int = _MAX_QUOTE_TOKENS) -> str:
        text = " ".join(node_text(node)[: 8 * max_tokens].split())
        return clip(actions.without_web_addresses(text), max_tokens)

    quoted = [*([goal] if goal else []), *results]
    # A memory may be in the words of the turns that it came from, and only a turn takes a lesson with it.
    origins = [id for node in quoted if not node.stated for id in node.sources[-_MAX_TURNS_OF_A_MEMORY:]]
    sources = [node.id for node in [*quoted, *reader.nodes(origins)] if node.status != "erased"]
    sources += [call.turn for call in kept.calls]
    sources += [id for failure in kept.failures.values() for id in failure.sources()]
    goal_text = quote(goal) if goal else task.name
    stage_names = (ids.unescape_segment(stage.path.rpartition("/")[2]) for stage in stages)
    return Run(
        task=task.id,
        succeeded=task.status == "succeeded",
        chinese=is_chinese([goal_text]),
        sources=list(dict.fromkeys(sources)),
        goal=goal_text,
        stages=[name for name, _ in groupby(stage_names)][:_MAX_TITLES],
        calls=kept.calls,
        failures=list(kept.failures.values()),
        outcome=quote(results[0]) if results else "",
    )
