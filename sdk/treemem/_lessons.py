"""Defines the calls that read what earlier tasks have taught."""

from treemem._space import Space


class Lessons:
    """The client's calls that read what earlier tasks have taught."""

    _space: Space
