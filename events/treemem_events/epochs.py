"""Defines the log's epochs, and which of them a record belongs to once the topic has grown.

When the topic gets more partitions, its offsets go on, and a new epoch begins in the middle of them.
"""

from dataclasses import dataclass
from math import gcd

from treemem_events.routing import partition_of
from treemem_schemas.position import Position

# The type of the control event that starts an epoch.
EPOCH_OPENED = "treemem.epoch_opened.v1"
# This attribute of that event holds a `Growth`'s offsets. It is not in the data, where 0.1.0 would refuse it.
GROWTH_ATTRIBUTE = "growth"
# The type of the control event that tells writers and readers to wait for the next epoch.
EPOCH_CLOSING = "treemem.epoch_closing.v1"


@dataclass(frozen=True)
class Epoch:
    """Identifies a time in which the log had one topic, with one number of partitions.

    A space has one partition throughout an epoch. A topic that replaces a lost or moved one starts its
    offsets from zero, so an offset has a meaning only together with its epoch.
    """

    number: int
    topic_id: str
    partitions: int

    def partitions_sharing_spaces(self, other: "Epoch", partition: int) -> range:
        """Returns the partitions of this epoch whose spaces can be on `partition` in another epoch."""
        step = gcd(self.partitions, other.partitions)
        return range(partition % step, self.partitions, step)


@dataclass(frozen=True)
class Growth:
    """Says where one epoch ends and the next begins, on each partition of the earlier one.

    The two overlap, because an outside producer uses the new number of partitions as soon as it sees it. In
    the overlap, a record is of the earlier epoch if it is where that epoch puts its key.
    """

    earlier: Epoch
    starts: list[int]
    """The offsets at which the later epoch starts."""
    ends: list[int]
    """The offsets at which the earlier epoch ends. None is lower than its start."""

    def is_before(self, partition: int, offset: int, key: bytes | None) -> bool:
        """Tells whether a record came before this growth."""
        if partition >= self.earlier.partitions or offset >= self.ends[partition]:
            return False
        return (
            offset < self.starts[partition] or partition_of(key or b"", self.earlier.partitions) == partition
        )


@dataclass(frozen=True)
class TopicHistory:
    """Lists the times that the present topic has grown, oldest first."""

    growths: tuple[Growth, ...] = ()

    def growth_after(self, epoch: Epoch) -> Growth | None:
        """Returns the growth that ended an epoch, or None if none has."""
        return next((growth for growth in self.growths if growth.earlier == epoch), None)

    def epochs_before(self, epoch: Epoch) -> list[Epoch]:
        """Returns the earlier epochs that are in the same topic as this one."""
        earlier = (growth.earlier for growth in self.growths)
        return [one for one in earlier if one.number < epoch.number and one.topic_id == epoch.topic_id]

    def epochs_through(self, epoch: Epoch) -> list[Epoch]:
        """Returns the earlier epochs that are in the same topic as this one, and then this one."""
        return [*self.epochs_before(epoch), epoch]

    def start(self, epoch: Epoch, partition: int) -> int:
        """Returns the offset before which a partition has no record of an epoch."""
        growths = [growth for growth in self._up_to(epoch) if partition < growth.earlier.partitions]
        return max((growth.starts[partition] for growth in growths), default=0)

    def end(self, epoch: Epoch, partition: int) -> int | None:
        """Returns the offset at which an epoch ends on a partition, or None if it has not ended."""
        growth = self.growth_after(epoch)
        return growth.ends[partition] if growth else None

    def includes(self, epoch: Epoch, partition: int, offset: int, key: bytes | None) -> bool:
        """Tells whether a record belongs to an epoch."""
        if any(growth.is_before(partition, offset, key) for growth in self._up_to(epoch)):
            return False
        growth = self.growth_after(epoch)
        return growth is None or growth.is_before(partition, offset, key)

    def is_stale(self, position: Position) -> bool:
        """Tells whether a position lies beyond its epoch's end, because its writer missed a growth."""
        partition = position.partition_number
        return any(
            growth.earlier.number == position.epoch
            and partition < growth.earlier.partitions
            and position.offset >= growth.ends[partition]
            for growth in self.growths
        )

    def former_partitions(self, epoch: Epoch, key: bytes) -> list[int]:
        """Returns the other partitions that a space has been on in this topic, before an epoch."""
        former = {partition_of(key, earlier.partitions) for earlier in self.epochs_before(epoch)}
        return sorted(former - {partition_of(key, epoch.partitions)})

    def stray_count(self, epoch: Epoch, partition: int, key: bytes) -> int | None:
        """Returns the outdated number of partitions by which a *stray* record was put on this partition.

        It returns None if the record is in the right place, or if no such number explains its place. Every
        number that the topic has passed counts, since someone may have grown it by hand in several steps.
        """
        earlier = self.epochs_before(epoch)
        if not earlier or partition_of(key, epoch.partitions) == partition:
            return None
        counts = range(earlier[0].partitions, epoch.partitions)
        return next((count for count in counts if partition_of(key, count) == partition), None)

    def _up_to(self, epoch: Epoch) -> list[Growth]:
        """Returns the growths that led to an epoch."""
        earlier = self.epochs_before(epoch)
        return [growth for growth in self.growths if growth.earlier in earlier]
