"""Creates the log's topics, and checks that they are still the ones that were created."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from secrets import token_hex
from typing import Any

import orjson

from treemem_events.reader import EPOCH_OPENED, Epoch, LogReader
from treemem_schemas.errors import Halted, InvalidInput, Unavailable


class Topics(ABC):
    def __init__(self, reader: LogReader) -> None:
        self._reader = reader

    def create(self, partitions: int, event_bytes: int) -> Epoch:
        """Makes whatever is missing of the log, and returns its epoch."""
        if epoch := self._reader.epoch():
            self.check(epoch)
        self.create_missing(partitions, event_bytes)
        return epoch or self.open_epoch(1)

    def open_epoch(self, number: int, partitions: int | None = None) -> Epoch:
        if not (found := self._describe()):
            raise Unavailable(f"the new topic {self._reader.topic} is not listed yet; try again")
        if partitions not in (None, found[1]):
            raise InvalidInput(
                f"the topic {self._reader.topic} has {found[1]} partitions, and needs {partitions}"
            )
        self.append_control(EPOCH_OPENED, asdict(Epoch(number, *found)))
        return self._reader.require_epoch()

    def check(self, epoch: Epoch) -> None:
        topic = self._reader.topic
        if not (found := self._describe()):
            raise Halted(f"the topic {topic} has been deleted")
        topic_id, partitions = found
        if topic_id != epoch.topic_id:
            raise Halted(
                f"the topic {topic} was deleted and made again: its id was {epoch.topic_id} and is {topic_id}"
            )
        if partitions != epoch.partitions:
            raise Halted(f"the topic {topic} had {epoch.partitions} partitions and now has {partitions}")

    def append_control(self, kind: str, data: dict[str, Any]) -> None:
        """Appends an event to the control topic."""
        event = {"specversion": "1.0", "id": token_hex(12), "source": "treemem", "type": kind, "data": data}
        self._write_control(orjson.dumps(event))

    @abstractmethod
    def create_missing(self, partitions: int, event_bytes: int) -> None:
        """Makes the topic and its control topic, unless they exist."""

    @abstractmethod
    def trim(self, partition: int, offset: int) -> None:
        """Drops the records before an offset."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _describe(self) -> tuple[str, int] | None:
        """The topic's id and its number of partitions, if it exists."""

    @abstractmethod
    def _write_control(self, value: bytes) -> None: ...
