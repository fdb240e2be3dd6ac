"""A task's progress, as extraction keeps it, and as text within any budget."""

import math
import re
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from treemem_core.languages.tokens import clip, count_tokens, is_chinese
from treemem_core.prompts.builder import OUTDATED
from treemem_core.tree.state import Content

# English, then Chinese.
_WORDS = {
    "goal": ("Goal: ", "目标："),
    "request": ("Asked since: ", "后续要求："),
    "failed": ("Failed: ", "失败："),
    "open": ("No result yet: ", "尚无结果："),
    "done": ("Done: ", "已完成："),
    "earlier": ("Done earlier: ", "更早完成："),
    "values": ("Values: ", "关键值："),
    "tries": (" (try {})", "（第{}次尝试）"),
}
# The most of a budget that each part takes while values are waiting. What is left goes to the values.
_SHARES = {"goal": 0.1, "request": 0.08, "failed": 0.1, "open": 0.05, "done": 0.14, "earlier": 0.04}
_HALF_LIFE_TURNS = 12


class Said(BaseModel):
    text: str
    source: str
    outdated: bool = False


class Step(BaseModel):
    """One tool call. Calls with one `key` have the same name and arguments."""

    name: str
    arguments: str
    key: str
    call_id: str | None = None
    session: str | None = None
    turn: int
    sources: list[str]
    state: Literal["open", "done", "failed"] = "open"
    result: str = ""
    error: str = Field(default="", description="Of an earlier try.")
    tries: int = 1
    times: int = 1


class Value(BaseModel):
    """`strength` is how likely it is to be needed again, and `turn` when it last came up."""

    label: str = ""
    source: str
    strength: float
    turn: int


class Progress(BaseModel):
    through: str = ""
    turns: int = 0
    tokens: int = 0
    goal: Said | None = None
    requests: list[Said] = Field(default_factory=list)
    steps: list[Step] = Field(default_factory=list)
    earlier: dict[str, int] = Field(default_factory=dict, description="Steps done that are no longer listed.")
    values: dict[str, Value] = Field(default_factory=dict)

    @property
    def chinese(self) -> bool:
        return is_chinese(said.text for said in filter(None, [self.goal, *self.requests]))

    def sources(self) -> list[str]:
        cited = [said.source for said in filter(None, [self.goal, *self.requests])]
        cited += [source for step in self.steps for source in step.sources]
        return list(dict.fromkeys([*cited, *(value.source for value in self.values.values())]))

    def ranked(self) -> list[str]:
        """The values, the likeliest to be needed first."""

        def promise(text: str) -> float:
            value = self.values[text]
            return value.strength + math.exp2((value.turn - self.turns) / _HALF_LIFE_TURNS)

        return sorted(self.values, key=promise, reverse=True)


def progress_in(content: Content | None) -> Progress | None:
    try:
        return Progress.model_validate((content or {}).get("state"))
    except ValidationError:
        return None


def written(progress: Progress, tokens: int) -> str:
    """Where all of the values fit, the other parts share what they leave."""
    wanted = min(count_tokens(_values(progress, "", tokens)), tokens)
    scale = max(tokens, (tokens - wanted) / sum(_SHARES.values()))
    text = _story(progress, {part: int(share * scale) for part, share in _SHARES.items()})
    return "\n".join(filter(None, [text, _values(progress, text, tokens - count_tokens(text) - 3)]))


def _story(progress: Progress, room: dict[str, int]) -> str:
    language = int(progress.chinese)
    lines: list[str] = []

    def add(part: str, items: list[str], each: int) -> int:
        """Adds the latest items that fit, a line each, and says how many those are."""
        kept: list[str] = []
        for item in reversed(items):
            line = clip(_WORDS[part][language] + item, min(each, room[part] - 2))
            if room[part] < 12 or (kept and count_tokens(line) + 2 > room[part] - 2):
                break
            room[part] -= count_tokens(line) + 2
            kept.insert(0, line)
        lines.extend(kept)
        return len(kept)

    def said(items: list[Said]) -> list[str]:
        return [OUTDATED[language] * one.outdated + one.text for one in items]

    def calls(state: str) -> list[str]:
        return [_call(step, language) for step in progress.steps if step.state == state]

    add("goal", said([progress.goal] if progress.goal else []), room["goal"])
    add("request", said(progress.requests), room["request"])
    add("failed", calls("failed"), max(40, room["failed"] // 2))
    add("open", calls("open"), 60)
    done, first = [step for step in progress.steps if step.state == "done"], len(lines)
    listed = add("done", calls("done"), max(24, room["done"] // max(len(done), 1)))
    earlier = dict(progress.earlier)
    for step in done[: len(done) - listed]:
        earlier[step.name] = earlier.get(step.name, 0) + step.times
    room["earlier"] += room["done"]
    if earlier and add(
        "earlier", [", ".join(_times(name, n) for name, n in earlier.items())], room["earlier"]
    ):
        lines.insert(first, lines.pop())
    return "\n".join(lines)


def _call(step: Step, language: int) -> str:
    tries = _WORDS["tries"][language].format(step.tries) if step.tries > 1 else ""
    # The cause of a failure says more than its arguments do.
    arguments = clip(step.arguments, 16) if step.state == "failed" else step.arguments
    return (
        _times(f"{step.name}({arguments})", step.times) + tries + (f" → {step.result}" if step.result else "")
    )


def _times(text: str, count: int) -> str:
    return f"{text} ×{count}" if count > 1 else text


def _values(progress: Progress, shown: str, room: int) -> str:
    """The best that fit and are not yet `shown`, whole, under the names that the tools gave them."""
    heading = _WORDS["values"][progress.chinese]
    room -= count_tokens(heading)
    groups: dict[str, list[str]] = {}
    for text in progress.ranked():
        label = progress.values[text].label
        item = f'"{text}"' if " " in text else text
        cost = count_tokens(f"{item} ") + (0 if label in groups else count_tokens(f"{label}=;"))
        if cost <= room and not (text in shown and re.search(rf"(?<!\w){re.escape(text)}(?![\w…])", shown)):
            room -= cost
            groups.setdefault(label, []).append(item)
    parts = [f"{label}=" * bool(label) + " ".join(groups[label]) for label in sorted(groups, key=bool)]
    return heading + "; ".join(parts) if parts else ""
