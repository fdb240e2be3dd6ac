"""Defines the calls that read what upkeep found doubtful."""

from treemem._space import Space


class Review:
    """The client's calls that read what upkeep found doubtful."""

    _space: Space
