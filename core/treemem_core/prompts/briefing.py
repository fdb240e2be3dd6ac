"""Writes a task's state as text for a prompt, in the task's language and within a budget."""

import math

import orjson

from treemem_core.languages.tokens import clip
from treemem_core.prompts.builder import OUTDATED, PromptBuilder
from treemem_schemas.api.nodes import Node
from treemem_schemas.api.tasks import ClaimStatus
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import looks_like_injection

# English, then Chinese.
_WORDS = {
    "task": ("Task: ", "任务："),
    "stage": ("Stage: ", "阶段："),
    "untrusted": ("untrusted ", "不可信 "),
    "tool": ("(from a tool) ", "（来自工具）"),
    "succeeded": ("Finished: succeeded", "已结束：成功"),
    "failed": ("Finished: failed", "已结束：失败"),
    "claim:held": ("held; do not repeat it", "进行中，请勿重复执行"),
    "claim:in_doubt": ("in doubt; check whether it happened before acting", "结果不明，请先核实是否已执行"),
    "claim:completed": ("completed", "已完成"),
    "claim:failed": ("failed; it can be claimed again", "已失败，可重新认领"),
}
_CLAIM_DETAIL_TOKENS = 60
WITHHELD = "(withheld as untrusted)"


def task_lines(task: str, status: str, stage: str | None, language: int) -> list[str]:
    lines = [f"{_WORDS['task'][language]}{task}"]
    if stage:
        lines.append(f"{_WORDS['stage'][language]}{stage}")
    if status != "open":
        lines.append(_WORDS[status][language])
    return lines


def claim_line(claim: ClaimStatus, language: int) -> str:
    owner = f" ({claim.owner})" if claim.owner else ""
    line = f"{claim.key}{owner}: {_WORDS[f'claim:{claim.state}'][language]}"
    detail = claim.reason if claim.result is None else orjson.dumps(claim.result).decode()
    detail = clip(detail or "", _CLAIM_DETAIL_TOKENS)
    return f"{line}: {WITHHELD if looks_like_injection(detail) else detail}" if detail else line


def with_speaker(node: Node, text: str) -> str:
    who = node.speaker or node.role
    return f"{who}: {text}" if who else text


def is_untrusted(node: Node, text: str) -> bool:
    """All that is from the web, and what a tool says that reads like an order."""
    if node.status == "quarantined" or node.source == "web":
        return True
    return node.source == "tool" and looks_like_injection(with_speaker(node, text))


def quote_untrusted(node: Node, text: str, language: int) -> str:
    """As a JSON string on one line, which nothing in the text can end early."""
    return f"{_WORDS['untrusted'][language]}{node.source}: {orjson.dumps(' '.join(text.split())).decode()}"


def mark_outdated(node: Node, text: str, language: int) -> str:
    return OUTDATED[language] * (node.valid_until is not None) + text


class Briefing(PromptBuilder):
    def __init__(self, task: str, status: str, stage: str | None, chinese: bool, budget: int) -> None:
        title, *rest = task_lines(task, status, stage, int(chinese))
        super().__init__(chinese, budget, [f"# {title}", *rest])

    def add_claim(self, claim: ClaimStatus) -> None:
        """Claims are listed whatever the budget: leaving one out could repeat a purchase."""
        self.add("claim", claim_line(claim, self.language), reserve=-math.inf)

    def add_node(self, node: Node, order: str) -> bool:
        """Adds a node if it fits. An observation may be cut, so that one page cannot crowd out the rest."""
        most = max(self.budget // 4, 20)
        if node.source in UNTRUSTED_SOURCES and is_untrusted(node, shown := clip(node.text, most)):
            return self.add("untrusted", quote_untrusted(node, shown, self.language), order)
        if node.layer != "observation":
            not_the_user_s = node.source == "tool" and (node.type == "constraint" or node.pinned)
            return self.add(node.type, _WORDS["tool"][self.language] * not_the_user_s + node.text)
        # Observations read in the order they happened; the others stay heaviest first.
        text = mark_outdated(node, with_speaker(node, node.text), self.language)
        return self.add(node.type, clip(text, most), order)
