"""Defines the calls that write and read a task's plan."""

from treemem._space import Space


class Plans:
    """The client's calls that write and read a task's plan."""

    _space: Space
