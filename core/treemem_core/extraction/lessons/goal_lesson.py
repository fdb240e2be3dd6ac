"""Defines the lesson for a kind of goal: the workflow that succeeded, and how the failed runs differed."""

from collections.abc import Iterable, Iterator, Set
from itertools import groupby
from typing import Literal

from treemem_core.extraction.lessons.calls import Call
from treemem_core.extraction.lessons.contrast import only_in_failed, skipped_by_failed
from treemem_core.extraction.lessons.error_lines import in_quotes
from treemem_core.extraction.lessons.lesson import Lesson
from treemem_core.extraction.lessons.mends import Failure
from treemem_core.extraction.lessons.runs import Run
from treemem_core.extraction.lessons.slots import Slots, shared_steps, shared_words
from treemem_core.languages.terms import terms, word_terms

_FEW_STEPS = 8
_MAX_STEPS = 16
_MAX_LISTED = 3
_MIN_TITLE_OVERLAP = 0.3


class GoalLesson(Lesson[Run]):
    """The runs of one kind of goal."""

    kind: Literal["goal"] = "goal"

    def likeness(self, run: Run) -> float:
        """Returns how surely a run had this kind of goal, or 0 if it had another."""
        return max(_likeness(run, other) for other in self.cases)

    def lines(self) -> Iterator[tuple[str, str]]:
        succeeded = [run for run in self.cases if run.succeeded]
        failed = [run for run in self.cases if not run.succeeded]
        runs, slots = succeeded or failed, Slots()
        # The calls go first, since their arguments give the slots their names.
        workflow = [slots.call(step) for step in shared_steps([run.calls for run in runs], _call_likeness)]
        plan = [slots.text(step) for step in shared_steps([run.plan for run in runs], _title_likeness)]
        stages = [slots.text(step) for step in shared_steps([run.stages for run in runs], _title_likeness)]

        yield self.label("succeeded" if succeeded else "failed"), _goal(runs, slots)
        if succeeded:
            yield self.label("plan"), _sequence(plan)
        else:  # what all the failed runs did is only their beginning
            furthest = max(
                reversed(failed), key=lambda run: len({tuple(terms(title)[:1]) for title in run.plan})
            )
            yield self.label("furthest"), _sequence(furthest.plan)
        if any(len(run.calls) > _FEW_STEPS for run in succeeded):
            chain = shared_steps([run.key_calls for run in succeeded], _call_likeness)
            if len(chain) > 1:
                yield self.label("key"), _sequence([slots.call(step).text() for step in chain])
        steps = _sequence([call.text() for call in _shortened(workflow)])
        yield self.label("steps" if succeeded else "tried"), steps
        yield self.label("stages"), _sequence(stages)
        if succeeded and failed:
            yield self.label("avoid"), _list(call.text() for call in only_in_failed(succeeded, failed))
            yield self.label("skipped"), _list(call.text() for call in skipped_by_failed(workflow, failed))
        latest_first = self.cases[::-1]
        yield self.label("failed_steps"), _list(step for run in latest_first for step in run.failed_steps)
        yield self.label("failures"), _list(map(self._failure_text, _distinct_failures(latest_first)))
        yield self.label("outcome"), runs[-1].outcome
        if len(self.outcomes) > 1:
            wins = sum(self.outcomes.values())
            yield self.label("runs"), self.label("counts").format(wins, len(self.outcomes) - wins)

    def _failure_text(self, failure: Failure) -> str:
        error = in_quotes(failure.error)
        text = f"{failure.call.text() if failure.call.commands else failure.call.tool} ({error})"
        if not failure.mend or failure.is_guess:
            return text
        return text + self.label("mended") + _sequence([call.text() for call in failure.mend])


def _likeness(first: Run, second: Run) -> float:
    """The more alike two goals are, the more their actions may differ."""
    runs = (first, second)
    actions = [
        {*(call.kind for call in run.calls), *(one.call.kind for one in run.failures), *run.stages}
        for run in runs
    ]
    goals = [word_terms(run.goal) for run in runs]
    # Two goals of one kind differ in the values that their runs passed to tools.
    values = frozenset().union(*(call.value_terms for run in runs for call in run.calls)) - (
        goals[0] & goals[1]
    )
    goal_overlap, action_overlap = _jaccard(goals[0] - values, goals[1] - values), _jaccard(*actions)
    begins_alike = terms(first.goal)[:1] == terms(second.goal)[:1]
    may_differ = not (first.succeeded and second.succeeded and all(actions))
    is_same_kind = (
        _jaccard(*goals) == 1
        or (goal_overlap >= 0.5 and begins_alike and (action_overlap > 0 or may_differ))
        or (goal_overlap >= 0.3 and action_overlap >= 0.5 and (begins_alike or action_overlap > 0.5))
        or (goal_overlap >= 0.15 and action_overlap == 1 and len(actions[0]) > 1)
    )
    return goal_overlap + action_overlap if is_same_kind else 0


def _call_likeness(first: Call, second: Call) -> float:
    return 1 + _jaccard(first.value_terms, second.value_terms) if first.kind == second.kind else 0


def _title_likeness(first: str, second: str) -> float:
    overlap = _jaccard(word_terms(first), word_terms(second))
    if terms(first)[:1] == terms(second)[:1]:
        return 1 + overlap
    return overlap if overlap > _MIN_TITLE_OVERLAP else 0


def _goal(runs: list[Run], slots: Slots) -> str:
    """Returns the runs' goal with slots or, if they were worded too differently for that, the latest few."""
    goals = [run.goal for run in runs]
    if 2 * len(shared_words(goals)) >= max(len(shared_words([goal])) for goal in goals):
        return slots.text(dict(enumerate(goals)))
    return " | ".join(list(dict.fromkeys(goals))[-_MAX_LISTED:])


def _distinct_failures(runs: list[Run]) -> list[Failure]:
    """Returns one failure for each error, with those that were mended first."""
    failures = sorted((one for run in runs for one in run.failures), key=lambda one: -one.certainty)
    distinct: dict[str, Failure] = {}
    for failure in failures:
        distinct.setdefault(failure.key, failure)
    return list(distinct.values())


def _shortened(calls: list[Call]) -> list[Call]:
    """Returns a short workflow as it is. Of a long one, it keeps the last call of each kind."""
    if len(calls) <= _FEW_STEPS:
        return calls
    last_places = {call.kind: place for place, call in enumerate(calls)}
    by_kind = [calls[place] for place in sorted(last_places.values())]
    return by_kind if len(by_kind) <= _MAX_STEPS else by_kind[: _MAX_STEPS // 2] + by_kind[-_MAX_STEPS // 2 :]


def _sequence(texts: list[str]) -> str:
    return " → ".join(text for text, _ in groupby(texts) if text)


def _list(texts: Iterable[str]) -> str:
    return "; ".join(list(dict.fromkeys(texts))[:_MAX_LISTED])


def _jaccard(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)
