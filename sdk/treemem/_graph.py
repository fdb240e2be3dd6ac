"""Defines the calls that write and read entities and their relations."""

from treemem._space import Space


class Graph:
    """The client's calls that write and read entities and their relations."""

    _space: Space
