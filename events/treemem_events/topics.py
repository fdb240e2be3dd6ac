"""Defines how the log's topics are created, checked and trimmed, in Kafka or in SQLite.

A log has two topics. The main one holds the spaces' events. The small control topic holds what concerns
the whole deployment: epochs, policies, quotas, the ids of keys, and issued and revoked tokens.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict
from datetime import timedelta
from secrets import token_hex
from typing import Any

import orjson

from treemem_events.epochs import EPOCH_OPENED, GROWTH_ATTRIBUTE, Epoch, Growth
from treemem_events.reader import LogReader
from treemem_schemas.errors import Halted, InvalidInput, Unavailable

# This attribute of the event that opens an epoch says that all of its records may be in CloudEvents' binary
# mode. It is not in the event's data, where release 0.1.0 would refuse it.
BINARY_MODE_ATTRIBUTE = "binarymode"


class Topics(ABC):
    """Administers the topics of the log that `reader` reads."""

    def __init__(self, reader: LogReader) -> None:
        self._reader = reader

    def create(self, partition_count: int, max_event_bytes: int) -> Epoch:
        """Creates whatever is missing of the log, and returns its current epoch."""
        if epoch := self._reader.epoch():
            self.check(epoch)
        self.create_missing(partition_count, max_event_bytes)
        return epoch or self.open_epoch(1)

    def open_epoch(
        self, number: int, partition_count: int | None = None, growth: Growth | None = None
    ) -> Epoch:
        """Records the main topic, as it is now, as the epoch with this number, and returns that epoch.

        `growth` says where the epoch before it ends, if that is in the same topic.
        """
        topic = self._reader.topic
        if not (description := self._describe()):
            raise Unavailable(f"the new topic {topic} is not listed yet; try again")
        topic_id, partitions = description
        if partition_count not in (None, partitions):
            raise InvalidInput(f"the topic {topic} has {partitions} partitions, and needs {partition_count}")
        attributes: dict[str, object] = {BINARY_MODE_ATTRIBUTE: True}
        if growth:
            attributes[GROWTH_ATTRIBUTE] = {"starts": growth.starts, "ends": growth.ends}
        epoch = Epoch(number, topic_id, partitions)
        self._write_control(_control_event(EPOCH_OPENED, asdict(epoch), **attributes))
        return self._reader.require_epoch()

    def check(self, epoch: Epoch) -> None:
        """Raises `Halted` if the main topic was deleted, replaced or grown by hand after `epoch` began."""
        if (partitions := self.partition_count(epoch)) == epoch.partitions:
            return
        topic, latest = self._reader.topic, self._reader.control.settled(max_age=0).epoch or epoch
        if partitions < latest.partitions:
            raise Unavailable(f"the new partitions of the topic {topic} are not listed yet")
        if partitions > latest.partitions:
            raise Halted(
                f"the topic {topic} had {latest.partitions} partitions and now has {partitions}; "
                f"run `treemem repartition {partitions}`"
            )

    def partition_count(self, epoch: Epoch) -> int:
        """Returns how many partitions the topic has now. Raises `Halted` if it is no longer the epoch's."""
        topic = self._reader.topic
        if not (description := self._describe()):
            raise Halted(f"the topic {topic} has been deleted")
        topic_id, partitions = description
        if topic_id != epoch.topic_id:
            raise Halted(
                f"the topic {topic} was deleted and made again: its id was {epoch.topic_id} and is {topic_id}"
            )
        return partitions

    def append_control(self, event_type: str, data: dict[str, Any]) -> None:
        """Appends an event to the control topic, and waits until it is durable."""
        self._write_control(_control_event(event_type, data))

    def file_span(self) -> timedelta | None:
        """Returns the most time between two records of one file, if `trim` leaves records in their file."""
        return None

    @abstractmethod
    def start_new_file(self, partition: int) -> None:
        """Makes a partition go on in a new file, if its last one is older than `file_span`."""

    @abstractmethod
    def grow(self, partition_count: int, validate_only: bool = False) -> None:
        """Gives the main topic this many partitions or, with `validate_only`, only raises if it could not."""

    @abstractmethod
    def create_missing(self, partition_count: int, max_event_bytes: int) -> None:
        """Creates the main topic and the control topic, unless they exist. It opens no epoch."""

    @abstractmethod
    def trim(self, partition: int, offset: int) -> None:
        """Deletes a partition's records before `offset`."""

    @abstractmethod
    def close(self) -> None:
        """Releases the connections that this object opened."""

    @abstractmethod
    def _describe(self) -> tuple[str, int] | None:
        """Returns the main topic's id and number of partitions, or None if it does not exist."""

    @abstractmethod
    def _write_control(self, value: bytes) -> None:
        """Appends one record to the control topic, and waits until it is durable."""


def _control_event(event_type: str, data: dict[str, Any], **attributes: object) -> bytes:
    envelope = {"specversion": "1.0", "id": token_hex(12), "source": "treemem", "type": event_type}
    return orjson.dumps({**envelope, **attributes, "data": data})
