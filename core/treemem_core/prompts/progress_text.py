"""Writes a task's progress as text that fits any budget: its requests and actions, then a line of values."""

import re
from collections import Counter

from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.prompts.builder import OUTDATED
from treemem_core.prompts.progress import Action, Progress, Request

# Each label in English, then in Chinese.
_LABELS = {
    "goal": ("Goal: ", "目标："),
    "request": ("Asked since: ", "后续要求："),
    "failed": ("Failed: ", "失败："),
    "open": ("No result yet: ", "尚无结果："),
    "done": ("Done: ", "已完成："),
    "earlier": ("Done earlier: ", "更早完成："),
    "values": ("Values: ", "关键值："),
    "tries": (" (try {})", "（第{}次尝试）"),
}
# The share of the budget that each part may take when there are more values than fit. They get the rest.
_SHARES = {"goal": 0.1, "request": 0.08, "failed": 0.1, "open": 0.05, "done": 0.14, "earlier": 0.04}
_LINE_BREAK_TOKENS = 2
_MIN_LINE_TOKENS = 12
# A line of each kind may be this long. Those of failed and done actions grow with the budget.
_FAILED_LINE_TOKENS = 40
_OPEN_LINE_TOKENS = 60
_DONE_LINE_TOKENS = 24
# The cause of a failure says more than its arguments do, so those are cut short.
_FAILED_ARGUMENT_TOKENS = 16


def render_progress(progress: Progress, max_tokens: int, with_goal: bool = True) -> str:
    """Returns the progress as text. If all the values fit, the other parts share what those leave."""
    value_tokens = min(count_tokens(_values_line(progress, "", max_tokens)), max_tokens)
    scale = max(max_tokens, (max_tokens - value_tokens) / sum(_SHARES.values()))
    shares = _SHARES if with_goal else _SHARES | {"goal": 0}
    text = _requests_and_actions(progress, {part: int(share * scale) for part, share in shares.items()})
    values = _values_line(progress, text, max_tokens - count_tokens(text) - 3)
    return "\n".join(part for part in (text, values) if part)


def _requests_and_actions(progress: Progress, tokens_left: dict[str, int]) -> str:
    """Returns every line but that of the values. Each part spends its own entry of `tokens_left`."""
    language = progress.language

    def fit(part: str, items: list[str], max_line_tokens: int) -> list[str]:
        """Returns a line for each of the latest items that fit. The very latest is cut to fit."""
        lines: list[str] = []
        for item in reversed(items):
            available = tokens_left[part] - _LINE_BREAK_TOKENS
            line = clip(_LABELS[part][language] + item, min(max_line_tokens, available))
            cost = count_tokens(line) + _LINE_BREAK_TOKENS
            if tokens_left[part] < _MIN_LINE_TOKENS or (lines and cost > available):
                break
            tokens_left[part] -= cost
            lines.append(line)
        return lines[::-1]

    def quotes(requests: list[Request]) -> list[str]:
        return [OUTDATED[language] + r.text if r.outdated else r.text for r in requests]

    def calls(state: str) -> list[str]:
        return [_describe_action(action, language) for action in progress.steps if action.state == state]

    lines = fit("goal", quotes([progress.goal] if progress.goal else []), tokens_left["goal"])
    lines += fit("request", quotes(progress.requests), tokens_left["request"])
    lines += fit("failed", calls("failed"), max(_FAILED_LINE_TOKENS, tokens_left["failed"] // 2))
    lines += fit("open", calls("open"), _OPEN_LINE_TOKENS)
    done = [action for action in progress.steps if action.state == "done"]
    done_lines = fit("done", calls("done"), max(_DONE_LINE_TOKENS, tokens_left["done"] // max(len(done), 1)))

    # The successes that got no line of their own are counted by tool, in a line before the others.
    earlier = Counter(progress.earlier)
    for action in done[: len(done) - len(done_lines)]:
        earlier[action.name] += action.times
    if earlier:
        tokens_left["earlier"] += tokens_left["done"]
        counts = ", ".join(_with_count(name, times) for name, times in earlier.items())
        lines += fit("earlier", [counts], tokens_left["earlier"])
    return "\n".join(lines + done_lines)


def _describe_action(action: Action, language: int) -> str:
    """Returns an action in the form `pay(HZ-1) (try 2) → paid`."""
    arguments = (
        clip(action.arguments, _FAILED_ARGUMENT_TOKENS) if action.state == "failed" else action.arguments
    )
    text = _with_count(f"{action.name}({arguments})", action.times)
    if action.tries > 1:
        text += _LABELS["tries"][language].format(action.tries)
    return f"{text} → {action.result}" if action.result else text


def _with_count(text: str, count: int) -> str:
    return f"{text} ×{count}" if count > 1 else text


def _values_line(progress: Progress, shown: str, max_tokens: int) -> str:
    """Returns the best values that fit and that the text `shown` lacks, uncut and grouped by label."""
    heading = _LABELS["values"][progress.language]
    tokens_left = max_tokens - count_tokens(heading)
    groups: dict[str, list[str]] = {}
    for text in progress.ranked_values():
        label = progress.values[text].label
        item = f'"{text}"' if " " in text else text
        cost = count_tokens(f"{item} ") + (0 if label in groups else count_tokens(f"{label}=;"))
        if cost <= tokens_left and not _shows_whole(shown, text):
            tokens_left -= cost
            groups.setdefault(label, []).append(item)
    parts = [" ".join(groups.pop(""))] if "" in groups else []
    parts += [f"{label}={' '.join(items)}" for label, items in groups.items()]
    return heading + "; ".join(parts) if parts else ""


def _shows_whole(text: str, value: str) -> bool:
    """Returns whether a text has a value by itself, and neither within a word nor cut short."""
    return value in text and bool(re.search(rf"(?<!\w){re.escape(value)}(?![\w…])", text))
