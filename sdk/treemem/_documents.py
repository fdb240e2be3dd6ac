"""Defines the calls that store documents."""

from treemem._space import Space


class Documents:
    """The client's calls that store documents."""

    _space: Space
