"""Decides which of the user's constraints head a context, whatever its query."""

import re
from datetime import date, timedelta

from treemem_core.languages import rules
from treemem_schemas.api import Node

# A budget or a deadline is set for one occasion. After this long, it appears only where it is relevant.
_OCCASION_LASTS = timedelta(days=30)
_AMOUNT = re.compile(r"\d|[百千万]")
_ATTRIBUTES_OF_AN_OCCASION = ("budget", "deadline")
_VITAL_FROM = 0.85


def has_lapsed(node: Node, today: date) -> bool:
    """Returns whether an extracted constraint, in no task, is the budget or deadline of a bygone occasion.

    One that the user has repeated is taken to be a standing rule.
    """
    if node.pinned or node.task or node.confirmations or today - node.at.date() <= _OCCASION_LASTS:
        return False
    if node.category == "money" and node.importance < _VITAL_FROM and _AMOUNT.search(node.text):
        return True
    assertion = rules.assertion_of(node.text, node.at, node.speaker)
    return assertion is not None and assertion.attribute in _ATTRIBUTES_OF_AN_OCCASION


def may_give_way(node: Node) -> bool:
    """Returns whether an extracted constraint may be left out to leave room for what a query needs."""
    return bool(node.category) and not (node.pinned or node.task)


def share_of_budget(node: Node) -> float:
    """Returns the share of a context that this constraint and those before it may take ahead of the hits."""
    return 0.5 if node.importance >= _VITAL_FROM else 0.25
