"""Appends to the log, wherever it is kept."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future

from treemem_events.codec import Message
from treemem_schemas.position import Position


class LogWriter(ABC):
    """Safe to share between threads."""

    @abstractmethod
    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        """Queues messages in order. The future is done once they are all durable."""

    @abstractmethod
    def close(self) -> None: ...

    def append(self, messages: Sequence[Message]) -> list[Position]:
        return self.send(messages).result()
