"""Writes a task, its claims and its nodes as lines of a prompt, and marks untrusted text as such."""

import math

import orjson

from treemem_core.languages.tokens import clip, count_tokens
from treemem_core.prompts.builder import OUTDATED, PROBABLY_CHANGED, RESUME_SECTIONS, PromptBuilder
from treemem_core.prompts.screening import reads_as_order
from treemem_schemas.api import ClaimStatus, Hit, Node
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import looks_like_injection

# Each label in English, then in Chinese.
_LABELS = {
    "task": ("Task: ", "任务："),
    "stage": ("Stage: ", "阶段："),
    "untrusted": ("untrusted ", "不可信 "),
    "tool": ("(from a tool) ", "（来自工具）"),
    "author": ("(by {}) ", "（{} 记录）"),
    "succeeded": ("Finished: succeeded", "已结束：成功"),
    "failed": ("Finished: failed", "已结束：失败"),
    "claim:held": ("held; do not repeat it", "进行中，请勿重复执行"),
    "claim:in_doubt": ("in doubt; check whether it happened before acting", "结果不明，请先核实是否已执行"),
    "claim:completed": ("completed", "已完成"),
    "claim:failed": ("failed; it can be claimed again", "已失败，可重新认领"),
}
_MAX_CLAIM_DETAIL_TOKENS = 60
_MIN_QUOTE_TOKENS = 20
MAX_CHAIN = 3
"""How many changes in a row are shown above a statement."""
# Takes the place of untrusted text where that cannot be set apart as a quote.
WITHHELD = "(withheld as untrusted)"


def task_lines(task: str, status: str, stage: str | None, language: int) -> list[str]:
    """Returns the lines that name a task, its stage if it has one, and its outcome if it has finished."""
    lines = [_LABELS["task"][language] + task]
    if stage:
        lines.append(_LABELS["stage"][language] + stage)
    if status != "open":
        lines.append(_LABELS[status][language])
    return lines


def claim_line(claim: ClaimStatus, language: int) -> str:
    """Returns a line with a claim's key, owner and state, and the start of its result or failure."""
    owner = f" ({claim.owner})" if claim.owner else ""
    line = f"{claim.key}{owner}: {_LABELS[f'claim:{claim.state}'][language]}"
    detail = claim.reason if claim.result is None else orjson.dumps(claim.result).decode()
    detail = clip(detail or "", _MAX_CLAIM_DETAIL_TOKENS)
    if not detail:
        return line
    return f"{line}: {WITHHELD if looks_like_injection(detail) else detail}"


def with_speaker(node: Node, text: str) -> str:
    """Prefixes a text with the node's speaker, or else its role, if it has either."""
    speaker = node.speaker or node.role
    return f"{speaker}: {text}" if speaker else text


def with_author(node: Node, text: str, language: int) -> str:
    """Prefixes a text with the name of the agent that wrote it."""
    return _LABELS["author"][language].format(node.agent) + text


def is_untrusted(node: Node, text: str) -> bool:
    """Returns whether a node is quarantined, is from the web, or is a tool's that reads as an order.

    `text` is the part to be shown. The rest counts too, since an order may stand far from what it asks for.
    """
    if node.status == "quarantined" or node.source == "web":
        return True
    whole_text = "" if isinstance(node, Hit) else node.text  # recall has screened a hit, and set its status
    return node.source == "tool" and (reads_as_order(with_speaker(node, text)) or reads_as_order(whole_text))


def quote_untrusted(node: Node, text: str, language: int) -> str:
    """Returns a text as a labelled JSON string on one line, so that nothing in it can end the quote early."""
    return f"{_LABELS['untrusted'][language]}{node.source}: {orjson.dumps(' '.join(text.split())).decode()}"


def mark_outdated(node: Node, text: str, language: int) -> str:
    """Puts a warning before a text if a later statement has superseded its node, or probably changes it."""
    if node.valid_until is not None:
        return OUTDATED[language] + text
    return PROBABLY_CHANGED[language] + text if node.changed_by else text


class Briefing(PromptBuilder):
    """Builds the text that `resume` returns, under a title that names the task."""

    def __init__(self, task: str, status: str, stage: str | None, chinese: bool, budget: int) -> None:
        title, *details = task_lines(task, status, stage, int(chinese))
        super().__init__(chinese, budget, [f"# {title}", *details], RESUME_SECTIONS)

    def add_claim(self, claim: ClaimStatus) -> None:
        """Adds a claim even if it breaks the budget: leaving one out could make an agent buy twice."""
        self.add("claim", claim_line(claim, self.language), reserve=-math.inf)

    def add_node(self, node: Node, order: str, reserve: float = 0, step_number: str | None = None) -> bool:
        """Adds a node if that leaves `reserve` tokens, and returns whether it did.

        A memory is shown whole, after the number of its step if that is given, and stays in the order of
        adding. An observation or an untrusted text is sorted by `order`, and is cut to a quarter of the
        budget so that one page cannot crowd out the rest.
        """
        max_tokens = max(self.budget // 4, _MIN_QUOTE_TOKENS)
        if node.source in UNTRUSTED_SOURCES:
            excerpt = clip(node.text, max_tokens)
            if len(excerpt) < len(node.text) and count_tokens(excerpt) > self.tokens_left - reserve:
                return False  # a long text is screened only if it may be shown
            if is_untrusted(node, excerpt):
                return self.add("untrusted", quote_untrusted(node, excerpt, self.language), order, reserve)
        if node.layer == "observation":
            text = mark_outdated(node, with_speaker(node, node.text), self.language)
            return self.add(node.type, clip(text, max_tokens), order, reserve)
        label = f"{step_number}: " if step_number else ""
        if node.source == "tool" and (node.type == "constraint" or node.pinned):
            # Without the label, it would pass for one of the user's own rules.
            label += _LABELS["tool"][self.language]
        if node.type == "result" and node.valid_until:
            label += OUTDATED[self.language]
        return self.add(node.type, label + node.text, reserve=reserve)
