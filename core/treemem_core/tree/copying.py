"""Copies the tree's records, which the fold replaces instead of editing them."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

R = TypeVar("R")


def copy_with(record: R, **changes: Any) -> R:
    """Returns a copy of a record with some fields changed. It is quicker than `dataclasses.replace`."""
    kind: type = type(record)
    copy: R = kind(*_values_getter(kind)(record))
    for name, value in changes.items():
        setattr(copy, name, value)
    return copy


@cache
def _values_getter(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    """Returns a function that gives the values of a record's fields, in order."""
    return attrgetter(*(field.name for field in fields(kind)))
