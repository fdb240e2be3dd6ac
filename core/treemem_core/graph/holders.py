"""Keeps track of who has a role or a description, such as "my manager", over time."""

from bisect import bisect_right, insort
from datetime import datetime
from operator import itemgetter

from treemem_core.graph.identities import Identity

_TIME = itemgetter(0)


class Holders:
    """Holds those who have had one role towards one owner, or one description."""

    def __init__(self) -> None:
        self.ever: dict[Identity, None] = {}
        """Everyone who has had it, as an ordered set."""
        self._changes: list[tuple[datetime, Identity | None]] = []

    def add(self, identity: Identity, since: datetime) -> None:
        """Notes that someone has it from a time on."""
        self.ever[identity] = None
        insort(self._changes, (since, identity), key=_TIME)

    def end(self, identity: Identity, until: datetime) -> None:
        """Notes that someone no longer has it."""
        if self.at(until) is identity:
            insort(self._changes, (until, None), key=_TIME)

    def at(self, moment: datetime) -> Identity | None:
        """Returns who has it at a moment. Before anyone is known to, that is the first who will."""
        if not self._changes:
            return None
        _, identity = self._changes[max(0, bisect_right(self._changes, moment, key=_TIME) - 1)]
        return identity and identity.root
