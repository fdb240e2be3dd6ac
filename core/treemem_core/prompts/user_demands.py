"""Chooses the conditions in a user's turn that no extracted memory speaks for."""

from collections.abc import Iterator, Mapping

from treemem_core.languages.demands import demands
from treemem_core.languages.terms import word_terms
from treemem_core.languages.tokens import clip
from treemem_core.prompts.briefing import mark_outdated
from treemem_core.tree.state import NodeState
from treemem_schemas.api import Node

_MAX_DEMAND_TOKENS = 80
# A memory speaks for a sentence if it has this share of the sentence's words.
_MIN_SHARED_WORDS = 0.6


def new_demands(turn: Node, nodes: Mapping[str, NodeState], language: int) -> Iterator[str]:
    """Yields a line for each sentence of a turn that sets a condition.

    A sentence is passed over if a constraint was extracted from it, since that one is shown, changed or
    forgotten by itself.
    """
    extracted = [nodes[id] for id in turn.derived if id in nodes and nodes[id].type == "constraint"]
    known = [word_terms((node.content or {}).get("text", "")) for node in extracted]
    # If one of those was superseded, that is why the turn is marked, and its other sentences still hold.
    is_explained = any(node.valid_until or node.changed_by for node in extracted)
    for demand in demands(turn.text):
        words = word_terms(demand)
        if not any(len(words & other) >= _MIN_SHARED_WORDS * len(words) for other in known):
            line = clip(demand, _MAX_DEMAND_TOKENS)
            yield line if is_explained else mark_outdated(turn, line, language)
