"""Opens a new epoch of the log after Kafka has been lost. It continues from the archive."""

from contextlib import suppress

from treemem_core.projections.rebuild import rebuild
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints
from treemem_events.epochs import Epoch
from treemem_schemas.errors import Conflict, Halted, NotFound


def last_epoch(runtime: Runtime) -> Epoch:
    """Returns the archive's last epoch. Raises `Conflict` if Kafka still has it."""
    if not (epochs := runtime.archive.epochs()):
        raise NotFound(f"the archive holds no log named {runtime.reader.topic}")
    if runtime.reader.epoch() == epochs[-1]:
        with suppress(Halted):
            runtime.topics.check(epochs[-1])
            raise Conflict("Kafka still has the log that the archive is of, so there is nothing to reopen")
    return epochs[-1]


def records_not_archived(runtime: Runtime, epoch: Epoch) -> int | None:
    """Returns how many folded records the archive lacks, or None if the database is gone too."""
    found = [c for one in runtime.on_each_database() for c in checkpoints.every_or_none(one.database)]
    of_epoch = [checkpoint for checkpoint in found if checkpoint.is_held and checkpoint.epoch == epoch]
    if not of_epoch:
        return None
    archived = [runtime.archive.manifest(epoch, c.partition).end for c in of_epoch]
    return sum(max(0, c.next_offset - end) for c, end in zip(of_epoch, archived, strict=True))


def reopen(runtime: Runtime) -> Epoch:
    """Verifies the archive, creates new topics, and rebuilds the tables. It is safe to run again."""
    last = last_epoch(runtime)
    for partition in range(last.partitions):
        manifest = runtime.archive.manifest(last, partition)
        for segment in manifest.segments:
            manifest.verify(segment)
    epoch = runtime.reader.epoch()
    if not epoch or epoch.number <= last.number:
        runtime.topics.create_missing(last.partitions, runtime.settings.max_record_bytes)
        for event in runtime.archive.saved_control():
            runtime.topics.append_control(event["type"], event["data"])
        epoch = runtime.topics.open_epoch(last.number + 1, last.partitions)
    rebuild(runtime, abandon=True)
    return epoch
