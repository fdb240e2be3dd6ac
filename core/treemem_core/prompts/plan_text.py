"""Writes a task's plan as lines of a prompt. A plan that is too long is shown around its next step."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from treemem_core.languages.tokens import clip, count_tokens
from treemem_schemas.api import Step

# Each label in English, then in Chinese.
_LABELS = {
    "todo": ("todo", "待办"),
    "doing": ("doing", "进行中"),
    "done": ("done", "已完成"),
    "failed": ("failed", "失败"),
    "skipped": ("skipped", "已跳过"),
    "finished": ("Every step is finished.", "所有步骤均已结束。"),
}
# Titles are cut to the first of these lengths at which the whole plan fits, or else to the last.
_TITLE_TOKENS = (80, 30, 16)
_NEXT_TITLE_TOKENS = 120
_BULLET_TOKENS = 2


def step_line(step: Step, language: int, max_title_tokens: int = _NEXT_TITLE_TOKENS) -> str:
    """Returns a step in the form `2.1 [doing, ana] Patch the parser`."""
    status = _LABELS[step.status][language]
    doer = f", {step.agent}" if step.agent and step.status == "doing" and step.is_leaf else ""
    title = clip(" ".join(step.title[: 8 * max_title_tokens].split()), max_title_tokens)
    return f"{step.number} [{status}{doer}] {title}"


def next_line(step: Step | None, language: int, max_tokens: int = _NEXT_TITLE_TOKENS) -> str:
    """Returns the line that names the step to work on, or says that none is left."""
    return step_line(step, language, max_tokens) if step else _LABELS["finished"][language]


def plan_lines(
    steps: Sequence[Step], focus: Step | None, language: int, max_tokens: int
) -> tuple[list[str], list[Step]]:
    """Returns the lines of a plan within `max_tokens`, and the steps that have a line of their own.

    If not all fit, the steps nearest to `focus` are shown, and each run of the others is counted in one line.
    """
    if len(steps) * _BULLET_TOKENS < max_tokens:
        for title_tokens in _TITLE_TOKENS:
            lines = [step_line(step, language, title_tokens) for step in steps]
            if _cost(lines) <= max_tokens:
                return lines, list(steps)
    by_need = _by_need(steps, focus)[: max_tokens // _BULLET_TOKENS]

    def lines_with(count: int) -> list[str]:
        return _abridged(steps, {step.number for step in by_need[:count]}, language)

    fitting = bisect_left(range(len(by_need) + 1), True, key=lambda n: _cost(lines_with(n)) > max_tokens)
    return (lines_with(fitting - 1), by_need[: fitting - 1]) if fitting else ([], [])


def _cost(lines: list[str]) -> int:
    return sum(count_tokens(line) + _BULLET_TOKENS for line in lines)


def _by_need(steps: Sequence[Step], focus: Step | None) -> list[Step]:
    """Sorts steps: the focus and its parents, what is being done or has failed, and then the nearest."""
    centre = steps.index(focus) if focus else len(steps) - 1
    lineage = f"{steps[centre].number}."

    def rank(index: int) -> tuple[int, float]:
        step = steps[index]
        if lineage.startswith(f"{step.number}."):
            return 0, -index
        # What is still to come matters more than what is done.
        distance = index - centre if index > centre else 2 * (centre - index)
        return (1 if step.is_leaf and step.status in ("doing", "failed") else 2), distance

    return [steps[index] for index in sorted(range(len(steps)), key=rank)]


def _abridged(steps: Sequence[Step], shown: set[str], language: int) -> list[str]:
    """Returns a line for each step that is shown, and one such as `1–7: 9 done, 1 skipped` for each gap."""
    lines = []
    for is_shown, group in groupby(steps, key=lambda step: step.number in shown):
        run = list(group)
        if is_shown:
            lines += [step_line(step, language, _TITLE_TOKENS[1]) for step in run]
        elif counts := Counter(step.status for step in run if step.is_leaf):
            span = "–".join(dict.fromkeys([run[0].number, run[-1].number]))
            lines.append(f"{span}: " + ", ".join(f"{n} {_LABELS[s][language]}" for s, n in counts.items()))
    return lines
