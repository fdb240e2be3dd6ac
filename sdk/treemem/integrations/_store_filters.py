"""Evaluates LangGraph's filters on an item's value, and its conditions on a namespace."""

import operator
from typing import Any

from langgraph.store.base import MatchCondition

from treemem import InvalidInput

_EQUALITY_OPERATORS = {"$eq": operator.eq, "$ne": operator.ne}
_ORDER_OPERATORS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def passes_filter(value: dict[str, Any], filter: dict[str, Any] | None) -> bool:
    """Returns whether every field that the filter names matches in the value."""
    return all(_matches(value.get(name), expected) for name, expected in (filter or {}).items())


def meets_condition(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Returns whether the namespace begins or ends with the condition's path, in which `*` is any label."""
    if condition.match_type not in ("prefix", "suffix"):
        raise InvalidInput(f"a namespace is matched by its prefix or suffix, not {condition.match_type!r}")
    length = len(condition.path)
    labels = namespace[:length] if condition.match_type == "prefix" else namespace[len(namespace) - length :]
    return length <= len(namespace) and all(
        expected in ("*", label) for label, expected in zip(labels, condition.path, strict=True)
    )


def _matches(value: Any, expected: Any) -> bool:
    """Compares one field with its filter: operators, a nested filter, a list, or a plain value."""
    if isinstance(expected, dict):
        if any(str(name).startswith("$") for name in expected):
            return all(_apply_operator(name, value, operand) for name, operand in expected.items())
        return isinstance(value, dict) and passes_filter(value, expected)
    if isinstance(expected, list | tuple):
        return isinstance(value, list) and len(value) == len(expected) and all(map(_matches, value, expected))
    return bool(value == expected)


def _apply_operator(name: str, value: Any, operand: Any) -> bool:
    """Applies an operator such as `$gt`, comparing as numbers if it can.

    Where LangGraph's `InMemoryStore` would raise, texts such as dates compare as texts, and all else fails.
    """
    if name in _EQUALITY_OPERATORS:
        return bool(_EQUALITY_OPERATORS[name](value, operand))
    if not (compare := _ORDER_OPERATORS.get(name)):
        known = ", ".join(_EQUALITY_OPERATORS | _ORDER_OPERATORS)
        raise InvalidInput(f"a filter has no operator {name!r}; it has {known}")
    try:
        return bool(compare(float(value), float(operand)))
    except (TypeError, ValueError):
        return isinstance(value, str) and isinstance(operand, str) and bool(compare(value, operand))
