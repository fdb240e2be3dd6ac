"""Defines the calls that read the images that messages carried."""

from treemem._space import Space


class Attachments:
    """The client's calls that read the images that messages carried."""

    _space: Space
