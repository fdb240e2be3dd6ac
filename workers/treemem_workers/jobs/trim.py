"""Deletes archived records from the live log, and sees that erased text leaves the brokers' files."""

from datetime import UTC, datetime, timedelta

from treemem_core.extraction.result import worker_event
from treemem_core.runtime import Runtime
from treemem_core.store import upkeep
from treemem_core.store.checkpoints import Checkpoint
from treemem_core.store.upkeep import Scrub
from treemem_events.codec import encode
from treemem_schemas.events import Tended


def trim(runtime: Runtime, checkpoint: Checkpoint, archived_to: int, scrubs: list[Scrub]) -> None:
    """Deletes the archived records that are old enough, and all up to the last of `scrubs`."""
    reader, partition = runtime.reader, checkpoint.partition
    cutoff = datetime.now(UTC) - timedelta(days=runtime.settings.trim_after_days)
    unwanted = max(reader.first_offset_since(partition, cutoff), _past_erased_files(runtime, checkpoint))
    offset = max(
        [min(unwanted, archived_to, checkpoint.next_offset), *(scrub.position.offset + 1 for scrub in scrubs)]
    )
    if scrubs or offset > reader.start_offset(partition):  # a trim that failed may have left bytes
        runtime.topics.trim(partition, offset)


def _past_erased_files(runtime: Runtime, checkpoint: Checkpoint) -> int:
    """Returns an offset beyond every file of Kafka's that holds erased text and can be closed by now.

    Kafka deletes a file only when a later one exists and all of its own records are trimmed. It starts the
    later one at the first append after `segment.ms`, so on a quiet partition this appends an empty event.
    """
    if (file_span := runtime.topics.file_span()) is None:
        return 0
    with runtime.database.read() as connection:
        found = upkeep.last_scrub_before(connection, checkpoint.partition, datetime.now(UTC) - file_span)
    if not found:
        return 0
    scrub, scrub_time = found
    next_file_from = scrub_time + file_span + timedelta(milliseconds=1)
    if checkpoint.last_time and checkpoint.last_time < next_file_from:
        empty = worker_event(Tended(seen=scrub.position, origins=[], content=None), scrub.tenant, scrub.space)
        runtime.writer.append([encode(empty, runtime.settings.limits)])
    return runtime.reader.first_offset_since(checkpoint.partition, next_file_from)
