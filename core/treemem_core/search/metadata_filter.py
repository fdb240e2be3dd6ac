"""Evaluates a recall's filter on metadata, which may hold operators such as `{"price": {"$lt": 20}}`.

An object whose keys are all operators could also be a value that a writer stored. If some node has that very
value, the filter means the value.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from treemem_core.search.document import MAX_COMPARED_CHARS, facets, is_comparable
from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_schemas.errors import InvalidInput

_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_CONNECTIVES = ("and", "or")
_OPERATORS = ("eq", "ne", *_ORDERS, "in", *_CONNECTIVES)
# Each comparison reads every passage of the space.
_MAX_OPERATORS = 100


def passes_metadata_filter(index: Index, conditions: dict[str, Any]) -> Array:
    """Returns, for each place, whether its node's metadata meets all the conditions.

    Raises `InvalidInput` for an unknown key that begins with `$`, or an operand of the wrong kind.
    """
    return _MetadataFilter(index).all_of(conditions)


class _MetadataFilter:
    """Evaluates one filter over one index."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._operator_count = 0

    def all_of(self, conditions: Any) -> Array:
        """Evaluates an object from the names of fields, or from `$and` and `$or`, to what they require."""
        if not isinstance(conditions, dict):
            raise InvalidInput("metadata: `$and` and `$or` take a list of objects")
        return self._join("and", (self._pair(key, value) for key, value in conditions.items()))

    def _pair(self, key: str, value: Any) -> Array:
        name = key.removeprefix("$")
        if key.startswith("$") and name not in _CONNECTIVES:
            raise InvalidInput(f"metadata: only $and and $or can stand in a field's place, not {key[:64]!r}")
        has_objects = isinstance(value, list) and all(isinstance(item, dict) for item in value)
        is_connective = name in _CONNECTIVES and (key != name or (bool(value) and has_objects))
        if is_connective and not self._is_exactly(key, [value]).any():
            return self._connect(name, value, self.all_of)
        return self._field(key, value)

    def _field(self, field: str, condition: Any) -> Array:
        """Evaluates what one field must be: a value, or an object of operators."""
        keys = list(condition) if isinstance(condition, dict) else []
        for key in keys:
            if key.startswith("$") and key[1:] not in _OPERATORS:
                known = ", ".join(f"${name}" for name in _OPERATORS)
                raise InvalidInput(f"metadata: there is no operator {key[:64]!r}; there are {known}")
        exact = self._is_exactly(field, [condition])
        if exact.any() or not keys or not all(key.removeprefix("$") in _OPERATORS for key in keys):
            return exact
        return self._join("and", (self._apply(key.removeprefix("$"), field, condition[key]) for key in keys))

    def _apply(self, name: str, field: str, operand: Any) -> Array:
        if name in _CONNECTIVES:
            return self._connect(name, operand, lambda condition: self._field(field, condition))
        self._count_operator()
        if name in _ORDERS:
            return self._compare(name, field, operand)
        if name == "in" and not isinstance(operand, list):
            raise InvalidInput("metadata: $in takes a list")
        values = operand if name == "in" else [operand]
        equal = self._is_exactly(field, [form for value in values for form in _equal_forms(value)])
        return ~equal if name == "ne" else equal

    def _connect(self, name: str, operands: Any, evaluate: Callable[[Any], Array]) -> Array:
        if not (isinstance(operands, list) and operands):
            raise InvalidInput(f"metadata: ${name} takes a list of one or more conditions")
        self._count_operator()
        return self._join(name, map(evaluate, operands))

    def _compare(self, name: str, field: str, bound: Any) -> Array:
        """Compares numbers with a number, and texts with a text. A value of another kind does not pass."""
        if not is_comparable(bound) or (isinstance(bound, str) and len(bound) > MAX_COMPARED_CHARS):
            raise InvalidInput(
                f"metadata: ${name} takes a number, or a text of up to {MAX_COMPARED_CHARS} characters"
            )
        compare, is_text = _ORDERS[name], isinstance(bound, str)
        passes = np.zeros(self._index.layout.size, bool)
        passes[
            self._index.places_with_value(
                field, lambda v: isinstance(v, str) == is_text and compare(v, bound)
            )
        ] = True
        return passes

    def _is_exactly(self, field: str, values: list[Any]) -> Array:
        passes = np.zeros(self._index.layout.size, bool)
        for value in values:
            passes[self._index.places_with_facet(*facets(None, {field: value}))] = True
        return passes

    def _join(self, connective: str, results: Iterable[Array]) -> Array:
        joined = np.full(self._index.layout.size, connective == "and")
        for result in results:
            joined = joined & result if connective == "and" else joined | result
        return joined

    def _count_operator(self) -> None:
        self._operator_count += 1
        if self._operator_count > _MAX_OPERATORS:
            raise InvalidInput(f"metadata: a filter has at most {_MAX_OPERATORS} operators")


def _equal_forms(value: Any) -> list[Any]:
    """Returns a value, and for a whole number both of its forms, such as 3 and 3.0."""
    is_whole = type(value) in (int, float) and abs(value) < 2**53 and value == int(value)
    return [int(value), float(value)] if is_whole else [value]
