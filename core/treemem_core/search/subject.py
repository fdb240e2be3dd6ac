"""Chooses the nodes that are about a subject, for `forget_about` and for a user's request to forget."""

from collections.abc import Iterable, Sequence

from treemem_core.languages.terms import terms
from treemem_core.tree.state import NodeState

# A text mentions a subject if it has this share of the subject's terms: both of two, or two of three.
_MIN_COVERAGE = 0.65
_COMPARED_CHARS = 100_000


def mentioning(subject: frozenset[str], nodes: Sequence[tuple[NodeState, str]]) -> list[NodeState]:
    """Returns the nodes, given with their texts, that have most of a subject's terms."""
    needed = _MIN_COVERAGE * len(subject)
    return [
        node for node, text in nodes if len(subject.intersection(terms(text[:_COMPARED_CHARS]))) >= needed > 0
    ]


def without_cited(nodes: Iterable[NodeState], facts: Iterable[NodeState]) -> list[NodeState]:
    """Leaves out the turns that these extracted facts came from.

    Forgetting a fact hides its turn and keeps the turn's other facts. Forgetting the turn would not.
    """
    cited = {source for fact in facts for source in fact.sources}
    return [node for node in nodes if node.id not in cited]
