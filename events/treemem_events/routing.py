"""Maps a record's key to its partition."""

from functools import lru_cache

from kafka.partitioner.default import murmur2


@lru_cache(maxsize=65536)
def partition_of(key: bytes, partitions: int) -> int:
    """The partition that Java's default partitioner picks."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions
