"""Defines how the log is appended to, whether it is kept in Kafka or in SQLite."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future

from treemem_events.codec import Message
from treemem_schemas.position import Position


class LogWriter(ABC):
    """Appends to the log. One writer may be shared between threads."""

    @abstractmethod
    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        """Queues messages in order, and returns a future that gives their positions once all are durable."""

    @abstractmethod
    def close(self) -> None:
        """Gives queued messages a last chance to be delivered, and releases the writer's connections."""

    def append(self, messages: Sequence[Message]) -> list[Position]:
        """Appends messages in order, waits until all are durable, and returns their positions."""
        return self.send(messages).result()
