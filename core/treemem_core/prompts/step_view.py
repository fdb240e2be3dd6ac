"""Weighs a task's nodes by how much they resemble the step that an agent is working on."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from treemem_core.languages.terms import normalize, word_terms
from treemem_core.prompts.screening import awaits_quarantine
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView

COMPARED_CHARS = 500
"""How much of a node's text is compared with the step's title."""
# A text that has this many of the title's words resembles it fully.
_WORDS_FOR_FULL_RESEMBLANCE = 3
_MAX_TITLE_WORDS = 30
_MIN_STEM_LETTERS = 4


@dataclass(frozen=True)
class StepView(TreeView):
    """Shows a tree to one agent, and lifts the weight of what resembles that agent's current step.

    `tree.nodes` must hold the steps that are being done, with their titles.
    """

    # A node is compared once, so it has one weight whether its whole text was loaded or only the start.
    _known: dict[tuple[str, int], float] = field(default_factory=dict, init=False)

    def resemblance(self, node: NodeState, step_id: str) -> float:
        if (node.id, node.version) not in self._known:
            step = self.tree.nodes.get(step_id)
            title = (step.content or {}).get("text", "") if step else ""
            self._known[node.id, node.version] = resemblance(title, (node.content or {}).get("text", ""))
        return self._known[node.id, node.version]

    def shows_in_plan(self, node: NodeState) -> bool:
        return super().shows_in_plan(node) and not awaits_quarantine(node)


def resemblance(title: str, text: str) -> float:
    """Returns how much a text is about a step, from 0 to 1, by how many of the title's words it has."""
    patterns = _word_patterns(title[:COMPARED_CHARS])
    if not patterns:
        return 0.0
    start = normalize(text[:COMPARED_CHARS])
    shared = sum(1 for word, pattern in patterns if word in start and pattern.search(start))
    return min(1.0, shared / min(len(patterns), _WORDS_FOR_FULL_RESEMBLANCE))


@lru_cache(maxsize=1024)
def _word_patterns(title: str) -> list[tuple[str, re.Pattern[str]]]:
    """Returns each word of a title, with a pattern that finds it in any inflection.

    Searching a text for a few stems is much quicker than working out all of its terms.
    """
    words = {re.sub("i$", "", term) if len(term) > _MIN_STEM_LETTERS else term for term in word_terms(title)}
    patterns = []
    for word in sorted((word for word in words if len(word) > 1), key=lambda w: (-len(w), w)):
        ending = "" if len(word) >= _MIN_STEM_LETTERS else r"(?:e?s|.?ed|.?ing)?(?![a-z0-9])"
        source = rf"(?<![a-z0-9]){re.escape(word)}{ending}" if word.isascii() else re.escape(word)
        patterns.append((word, re.compile(source)))
    return patterns[:_MAX_TITLE_WORDS]
