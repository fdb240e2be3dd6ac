"""Says which database each partition's rows belong in, as the control topic records it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from treemem_events.routing import partition_of

PARTITION_MOVED = "treemem.partition_moved.v1"
MAIN_DATABASE = "main"
"""The name of the database at `TREEMEM_DATABASE_URL`, which is every partition's home until it is moved."""


@dataclass(frozen=True)
class Placement:
    """Maps each of the log's partitions to its home, which is the name of the database that serves it."""

    partitions: int = 1
    moved: Mapping[int, str] = field(default_factory=dict)

    def home_of(self, partition: int) -> str:
        """Returns the name of a partition's home."""
        return self.moved.get(partition, MAIN_DATABASE)

    def home_of_key(self, key: str) -> str:
        """Returns the name of the home of the space that has this stream key."""
        return self.home_of(partition_of(key.encode(), self.partitions))

    def by_database(self) -> dict[str, list[int]]:
        """Returns the partitions of each database that has any."""
        partitions: dict[str, list[int]] = {}
        for partition in range(self.partitions):
            partitions.setdefault(self.home_of(partition), []).append(partition)
        return partitions

    def after_move(self, partition: int, database: str) -> "Placement":
        """Returns the placement in which one partition has another home."""
        return Placement(self.partitions, {**self.moved, partition: database})

    def grown_to(self, partitions: int) -> "Placement":
        """Returns the placement after a repartition. Each new partition joins the one that it split from."""
        return Placement(partitions, {one: self.home_of(one % self.partitions) for one in range(partitions)})

    def keeps_spaces_at_home(self, partitions: int) -> bool:
        """Tells whether every space would stay in its database if the log grew to this many partitions."""
        return partitions % self.partitions == 0 or len(self.by_database()) == 1
