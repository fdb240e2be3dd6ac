"""Writes the text of `profile`: what is true of the user now, by category, within a token budget.

The text depends on no clock, weight or use of a memory, so it stays the same until a memory changes.
"""

from collections.abc import Mapping, Sequence

from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts import briefing
from treemem_core.prompts.builder import PROFILE_SECTIONS, PROFILE_TITLE, PromptBuilder
from treemem_schemas.api import Context, Node

_BUDGET_TOO_SMALL = "a profile's budget is too small for all of the user's constraints and pinned nodes"
_LANGUAGE_SAMPLE = 50


def by_need(nodes: Sequence[Node]) -> list[Node]:
    """Sorts memories as a budget is spent on them: pinned ones, constraints, and then by importance."""
    newest_first = sorted(nodes, key=lambda node: (node.created_at, node.id), reverse=True)
    return sorted(
        newest_first, key=lambda node: (not node.pinned, node.type != "constraint", -node.importance)
    )


def compose_profile(nodes: Sequence[Node], changers: Mapping[str, Node], budget: int) -> Context:
    """Returns the profile.

    Args:
        nodes: The user's active memories.
        changers: By id, the nodes that probably change one of them. Each is shown above what it changes.
    """
    needed = by_need(nodes)
    chinese = is_chinese([node.text for node in needed[:_LANGUAGE_SAMPLE]])
    prompt = PromptBuilder(chinese, budget, [PROFILE_TITLE[chinese]], PROFILE_SECTIONS)
    shown: dict[str, Node] = {}
    texts: set[str] = set()

    def add(node: Node, category: str | None, under: str | None = None) -> bool:
        text = " ".join((f"{node.speaker}: {node.text}" if node.speaker else node.text).split())
        if node.id in shown or text in texts:
            return True
        line = briefing.mark_outdated(node, text, prompt.language)
        order = f"{node.created_at.isoformat()} {node.id}"
        if prompt.add(category or "other", line, order, key=node.id, under=under):
            shown[node.id] = node
            texts.add(text)
        return node.id in shown

    def add_below_changers(node: Node, depth: int = 0) -> bool:
        changer = changers.get(node.changed_by or "")
        if not changer or depth > briefing.MAX_CHAIN:
            return add(node, node.category)
        changer = changer.model_copy(update={"category": changer.category or node.category})
        add_below_changers(changer, depth + 1)  # a guess that does not fit must not cost the memory its place
        return add(node, node.category, under=changer.id)

    left_out = [node for node in needed if not add_below_changers(node)]
    is_too_small = any(node.pinned or node.type == "constraint" for node in left_out)
    text = prompt.text() if shown else ""
    notices = [_BUDGET_TOO_SMALL] if is_too_small else []
    return Context(text=text, nodes=list(shown.values()), tokens=count_tokens(text), notices=notices)
