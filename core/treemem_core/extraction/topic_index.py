"""Finds the few memories that a new statement could repeat or contradict, among the many of its topic."""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count

from treemem_core.languages.assertions import Assertion, Trait
from treemem_core.tree.state import NodeState

# Bounds the work for one statement. It is twice what the store's reader returns of a topic, so a batch
# never loses sight of a memory that a later batch would still be given.
_MAX_CANDIDATES = 2000


@dataclass(eq=False)
class KnownMemory:
    """A memory during reconciliation. `node` is a copy, kept as the result so far would leave it."""

    node: NodeState
    assertion: Assertion | None


def affects_other_values(assertion: Assertion) -> bool:
    """Returns whether a statement could repeat or replace one that has a different value.

    "I live in Lima" can, because a person has one home. "I like jazz" says nothing about liking tea.
    """
    return bool(assertion.traits & (Trait.SINGLE | Trait.CHANGE) or assertion.old)


class TopicIndex:
    """Indexes memories by topic and by value, so that thousands of likes are not compared pair by pair."""

    def __init__(self) -> None:
        self._numbers = count()
        # The second part of a key is a value; or "all"; or "wide", for `affects_other_values`.
        self._groups: dict[tuple[int, frozenset[str] | str], deque[tuple[int, KnownMemory]]] = defaultdict(
            lambda: deque(maxlen=_MAX_CANDIDATES)
        )

    def add(self, memory: KnownMemory, assertion: Assertion) -> None:
        """Indexes a memory under the topic and the value that it asserts."""
        topic, entry = assertion.topic, (next(self._numbers), memory)
        self._groups[topic, "all"].append(entry)
        self._groups[topic, "wide" if affects_other_values(assertion) else assertion.value].append(entry)

    def candidates(self, assertion: Assertion) -> list[KnownMemory]:
        """Returns, in the order of adding, the memories that could affect the statement or be affected."""
        topic = assertion.topic
        if affects_other_values(assertion):
            return [memory for _, memory in self._groups[topic, "all"]]
        entries = sorted([*self._groups[topic, assertion.value], *self._groups[topic, "wide"]])
        return [memory for _, memory in entries]
