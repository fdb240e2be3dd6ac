"""Finds the key steps of a run: the chain of calls that gave its last call the values that it needed."""

from collections.abc import Sequence

from treemem_core.extraction.lessons.actions import Action
from treemem_core.extraction.lessons.calls import Call
from treemem_core.languages.terms import word_terms

TRACED_ACTIONS = 100
"""How many of a run's last actions the chain is looked for in."""
_MAX_KEY_CALLS = 12


def key_calls(actions: Sequence[Action]) -> list[Call]:
    """Returns the last action's call, after the calls that it depends on, or nothing if there are none.

    A call depends on the latest earlier one that returned one of its values, or that worked on one.
    """
    chain: list[Call] = []
    needed: set[str] = set()
    for action in reversed(actions):
        supplied = needed & (word_terms(action.result) | action.call.value_terms)
        if supplied or not chain:
            chain.append(action.call)
            needed = (needed - supplied) | action.call.value_terms
        if not needed or len(chain) == _MAX_KEY_CALLS:
            break
    return chain[::-1] if len(chain) > 1 else []
