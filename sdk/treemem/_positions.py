"""Remembers how far in the log a client has written, so that its reads can wait for its own writes."""

import threading

from cachetools import LRUCache

from treemem_schemas.position import Position

MAX_SPACES = 50_000


class WrittenPositions:
    """The position of a client's last write to each space, for at most `max_spaces` spaces.

    Once a space has been evicted, a read of any unknown space waits for the last write on every partition.
    """

    def __init__(self, max_spaces: int = MAX_SPACES) -> None:
        self._by_space: LRUCache[str, Position] = LRUCache(max_spaces)
        self._by_partition: dict[int, Position] = {}
        self._has_evicted = False
        self._lock = threading.Lock()

    def record(self, space: str, position: Position) -> None:
        """Records that the log has acknowledged a write to the space at this position."""
        partition = position.partition_number
        with self._lock:
            if space not in self._by_space and len(self._by_space) == self._by_space.maxsize:
                self._has_evicted = True
            self._by_space[space] = max(position, self._by_space.get(space, position))
            self._by_partition[partition] = max(position, self._by_partition.get(partition, position))

    def to_wait_for(self, space: str | None) -> list[Position]:
        """Returns the positions that a read of this space must wait for. `None` stands for all spaces."""
        with self._lock:
            if space is not None and space in self._by_space:
                return [self._by_space[space]]
            return list(self._by_partition.values()) if space is None or self._has_evicted else []
