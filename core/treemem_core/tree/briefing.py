"""Writes a task's state as text for a prompt, in the task's language and within a budget."""

import math
import re
from collections.abc import Iterable

import orjson

from treemem_schemas.results import ClaimStatus, Node

_HAN = re.compile(r"[\u3400-\u9fff\U00020000-\U0002ffff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_WORD = re.compile(r"[A-Za-z]{2,}")
_RUNS = re.compile(r"[A-Za-z]+ ?|[0-9]{1,3}|\s+|.", re.DOTALL)

# English, then Chinese. Sections are printed in this order.
_SECTIONS = {
    "constraint": ("Constraints", "约束"),
    "goal": ("Goals", "目标"),
    "claim": ("Claims", "已认领的操作"),
    "task_state": ("State", "当前状态"),
    "summary": ("Progress", "进展"),
    "result": ("Results", "结果"),
    "preference": ("Preferences", "偏好"),
    "fact": ("Facts", "事实"),
    "experience": ("Experience", "经验"),
    "observation": ("Observations", "观察记录"),
}
_WORDS = {
    "task": ("Task: ", "任务："),
    "stage": ("Stage: ", "阶段："),
    "succeeded": ("Finished: succeeded", "已结束：成功"),
    "failed": ("Finished: failed", "已结束：失败"),
    "claim:held": ("held; do not repeat it", "进行中，请勿重复执行"),
    "claim:in_doubt": ("in doubt; check whether it happened before acting", "结果不明，请先核实是否已执行"),
    "claim:completed": ("completed", "已完成"),
    "claim:failed": ("failed; it can be claimed again", "已失败，可重新认领"),
}
_CLAIM_DETAIL_TOKENS = 60


def count_tokens(text: str) -> int:
    """An estimate that needs no vocabulary, and errs high: Chinese counts 1.5 a character."""
    total = 0.0
    for run in _RUNS.findall(text):
        total += max(1.0, len(run) / 4) if run.isascii() else 1.5
    return math.ceil(total)


def is_chinese(texts: Iterable[str]) -> bool:
    """Whether Chinese words, at about two characters each, are as many as English ones."""
    sample = " ".join(text[:200] for text in texts)
    han = len(_HAN.findall(sample))
    return han > 4 * len(_KANA.findall(sample)) and han / 2 >= len(_WORD.findall(sample))


def _clip(text: str, tokens: int) -> str:
    # No run of four characters counts less than a token, so nothing past this could fit.
    kept = text[: 4 * tokens + 4]
    if kept == text and count_tokens(text) <= tokens:
        return text
    while kept and (used := count_tokens(kept) + 2) > tokens:
        kept = kept[: min(len(kept) - 1, len(kept) * tokens // used)]
    return kept + "…"


def _bullet(text: str) -> str:
    """Further lines are indented, so that no memory can pass for a heading."""
    return "- " + "\n  ".join(text.strip().splitlines())


class Briefing:
    def __init__(self, task: str, status: str, stage: str | None, chinese: bool, budget: int) -> None:
        self._language = int(chinese)
        self._budget = budget
        self._head = [f"# {self._say('task')}{task}"]
        if stage:
            self._head.append(f"{self._say('stage')}{stage}")
        if status != "open":
            self._head.append(self._say(status))
        self._sections: dict[str, list[tuple[str, str]]] = {}
        self.room = budget - sum(count_tokens(line) + 1 for line in self._head)

    def add_claim(self, claim: ClaimStatus) -> None:
        """Claims are listed whatever the budget: leaving one out could repeat a purchase."""
        owner = f" ({claim.owner})" if claim.owner else ""
        line = f"{claim.key}{owner}: {self._say(f'claim:{claim.state}')}"
        detail = claim.reason if claim.result is None else orjson.dumps(claim.result).decode()
        if detail:
            line += f": {_clip(detail, _CLAIM_DETAIL_TOKENS)}"
        self._add("claim", _bullet(line), "")

    def add_node(self, node: Node) -> bool:
        """Adds a node if it fits. An observation may be cut, so that one page cannot crowd out the rest."""
        text, order = node.text, ""
        if node.layer == "observation":
            who = node.speaker or node.role
            text, order = _clip(f"{who}: {text}" if who else text, max(self._budget // 4, 20)), node.position
        line = _bullet(text)
        if len(line) > 4 * self.room or self._cost(node.type, line) > self.room:
            return False
        self._add(node.type, line, order)
        return True

    def text(self) -> str:
        lines = list(self._head)
        for section in filter(self._sections.__contains__, _SECTIONS):
            # Observations read in the order they happened; the others stay heaviest first.
            ordered = sorted(self._sections[section], key=lambda item: item[0])
            lines += ["", self._heading(section), *(line for _, line in ordered)]
        return "\n".join(lines)

    def _add(self, section: str, line: str, order: str) -> None:
        self.room -= self._cost(section, line)
        self._sections.setdefault(section, []).append((order, line))

    def _cost(self, section: str, line: str) -> int:
        heading = 0 if section in self._sections else count_tokens(self._heading(section)) + 1
        return heading + count_tokens(line) + 1

    def _heading(self, section: str) -> str:
        return f"## {_SECTIONS[section][self._language]}"

    def _say(self, word: str) -> str:
        return _WORDS[word][self._language]
