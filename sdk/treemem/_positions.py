"""Remembers how far this client has written, so that its reads can wait for that."""

import threading
from collections import OrderedDict

from treemem_schemas.position import Position

SPACES_KEPT = 50_000


class Positions:
    """Bounded: once a space may have been dropped, its reads wait for the last write on every partition."""

    def __init__(self, most: int = SPACES_KEPT) -> None:
        self._most = most
        self._of_space: OrderedDict[str, Position] = OrderedDict()
        self._of_partition: dict[int, Position] = {}
        self._dropped = False
        self._lock = threading.Lock()

    def note(self, space: str, position: Position) -> None:
        partition = position.partition_number
        with self._lock:
            self._of_space[space] = max(position, self._of_space.pop(space, position))
            self._of_partition[partition] = max(position, self._of_partition.get(partition, position))
            if len(self._of_space) > self._most:
                self._of_space.popitem(last=False)
                self._dropped = True

    def to_see(self, space: str | None) -> list[Position]:
        """What a read of this space, or of all spaces, must wait for."""
        with self._lock:
            if space is not None and space in self._of_space:
                return [self._of_space[space]]
            return list(self._of_partition.values()) if space is None or self._dropped else []
