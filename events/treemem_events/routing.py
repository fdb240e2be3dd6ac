"""Decides which partition of the log a record belongs to."""

from functools import lru_cache

from treemem_events.kafka.internals import murmur2


# murmur2 is pure Python, and without this cache it takes more than a tenth of the time to decode an event.
@lru_cache(maxsize=65536)
def partition_of(key: bytes, partition_count: int) -> int:
    """Returns the partition for a record's key, exactly as the default partitioner of Java's client does."""
    return (murmur2(key) & 0x7FFFFFFF) % partition_count
