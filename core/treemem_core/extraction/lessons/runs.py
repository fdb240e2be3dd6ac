"""Condenses a finished task, of any length, into a run: its goal, its plan, its calls and its failures."""

from collections import Counter, deque
from collections.abc import Iterable

from pydantic import Field

from treemem_core.extraction.filters import is_injection
from treemem_core.extraction.lessons.actions import Action, ActionReader
from treemem_core.extraction.lessons.calls import Call
from treemem_core.extraction.lessons.error_lines import first_sentence, in_quotes
from treemem_core.extraction.lessons.key_steps import TRACED_ACTIONS, key_calls
from treemem_core.extraction.lessons.lesson import Case
from treemem_core.extraction.lessons.mends import WINDOW_ACTIONS, Failure, failure_of
from treemem_core.extraction.reader import Reader, node_text
from treemem_core.languages.tokens import clip, is_chinese
from treemem_core.tree.plans import visible_plan
from treemem_core.tree.state import NodeState, TaskState
from treemem_schemas import ids

_MAX_CALLS = 40
_MAX_FAILURES = 12
_MAX_TITLES = 16
_MAX_FAILED_STEPS = 3
_MAX_QUOTE_TOKENS = 60
_MAX_TITLE_TOKENS = 20
_MAX_TURNS_OF_A_MEMORY = 4


class Run(Case):
    """What one task did for its goal."""

    goal: str
    """The task's goal or first request, or else its name."""
    plan: list[str] = Field(default_factory=list)
    """The titles of the plan's top-level steps that were done."""
    failed_steps: list[str] = Field(default_factory=list)
    """The titles of the steps that failed, each with its result."""
    stages: list[str] = Field(default_factory=list)
    calls: list[Call] = Field(default_factory=list)
    """The calls that worked, in order."""
    key_calls: list[Call] = Field(default_factory=list)
    """The calls that led to its last one."""
    failures: list[Failure] = Field(default_factory=list)
    outcome: str = ""
    """The text of its last `result` node."""


class _Condenser:
    """Keeps a bounded number of a task's calls and failures."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.latest: deque[Action] = deque(maxlen=TRACED_ACTIONS)
        self.failures: dict[str, Failure] = {}

    def take(self, actions: Iterable[Action]) -> None:
        window: deque[Action] = deque()
        for action in actions:
            if action.error is None and not action.told_nothing_new:
                self._add_call(action.call)
                self.latest.append(action)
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
    actions, kept = ActionReader(lasting_only=True), _Condenser()
    kept.take(actions.read(reader.task_turns(task.name, "", task.finished or "")))
    quoted: list[NodeState] = []

    def may_quote(node: NodeState) -> bool:
        is_trusted = node.status == "active" and node.source != "web" and not is_injection(node)
        is_own = is_trusted and not actions.repeats_a_page(node_text(node)[: 8 * _MAX_QUOTE_TOKENS])
        return is_own and not node.expires_at

    def quote(node: NodeState, max_tokens: int = _MAX_QUOTE_TOKENS) -> str:
        quoted.append(node)
        text = " ".join(node_text(node)[: 8 * max_tokens].split())
        text = clip(actions.without_web_addresses(text), max_tokens)
        return in_quotes(first_sentence(text)) if node.source == "tool" else text

    def quote_failed(step: NodeState) -> str:
        results = filter(may_quote, reader.nodes([step.step_result] if step.step_result else []))
        return " ".join(
            [quote(step, _MAX_TITLE_TOKENS), *(f"({quote(one, _MAX_TITLE_TOKENS)})" for one in results)]
        )

    goals = (node for node in memories if node.type == "goal" and node.stated and may_quote(node))
    goal = next(goals, actions.request)
    stages = [
        node.path.rpartition("/")[2]
        for node in memories
        if node.parent_id == task.id and node.layer == "branch"
    ]
    plan = [entry for entry in visible_plan(reader.nodes(task.steps)) if may_quote(entry.node)]
    done = [entry for entry in plan if entry.status == "done" and "." not in entry.number]
    failed = [entry for entry in plan if entry.status == "failed" and entry.is_leaf]
    result = next((node for node in reversed(memories) if node.type == "result" and may_quote(node)), None)
    run = Run(
        task=task.id,
        succeeded=task.status == "succeeded",
        goal=quote(goal) if goal else task.name,
        plan=[quote(entry.node, _MAX_TITLE_TOKENS) for entry in done[:_MAX_TITLES]],
        failed_steps=[quote_failed(entry.node) for entry in failed[:_MAX_FAILED_STEPS]],
        stages=[ids.unescape_segment(name) for name in stages[:_MAX_TITLES]],
        calls=kept.calls,
        key_calls=key_calls(kept.latest),
        failures=list(kept.failures.values()),
        outcome=quote(result) if result else "",
    )
    run.chinese = is_chinese([run.goal])
    sources = [*_with_their_turns(reader, quoted), *(call.turn for call in run.calls + run.key_calls)]
    run.sources = list(dict.fromkeys([*sources, *(id for one in run.failures for id in one.sources())]))
    return run


def _with_their_turns(reader: Reader, nodes: list[NodeState]) -> list[str]:
    """Returns the ids of some nodes, and of the turns whose words they are in, so that forgetting follows."""
    turn_ids = [id for node in nodes if not node.stated for id in node.sources[-_MAX_TURNS_OF_A_MEMORY:]]
    return [node.id for node in [*nodes, *reader.nodes(turn_ids)] if node.status != "erased"]
