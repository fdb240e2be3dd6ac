"""Deletes archived records from the live log, and sees that erased text leaves the brokers' files."""

from datetime import UTC, datetime, timedelta

from treemem_core.runtime import Runtime
from treemem_core.store import upkeep
from treemem_core.store.checkpoints import Checkpoint
from treemem_schemas.errors import Unavailable


def trim(runtime: Runtime, checkpoint: Checkpoint, archived_to: int, has_erased_text: bool) -> None:
    """Deletes the archived records that are old enough or, with `has_erased_text`, all of them."""
    reader, partition = runtime.reader, checkpoint.partition
    offset = min(archived_to, checkpoint.next_offset)
    # Beyond the point at which an epoch began to close, the next one may have records.
    state = reader.control.state(max_age=0)
    if state.is_closing or state.epoch != checkpoint.epoch:
        if has_erased_text:
            raise Unavailable("the log is being repartitioned, so its erasures are finished a little later")
        return
    if not has_erased_text:
        cutoff = datetime.now(UTC) - timedelta(days=runtime.settings.trim_after_days)
        offset = min(
            offset, max(reader.first_offset_since(partition, cutoff), _past_erased_files(runtime, checkpoint))
        )
    if has_erased_text or offset > reader.start_offset(partition):  # a trim that failed may have left bytes
        runtime.topics.trim(partition, offset)


def _past_erased_files(runtime: Runtime, checkpoint: Checkpoint) -> int:
    """Returns an offset beyond every file of Kafka's that holds erased text and can be closed by now.

    Kafka deletes a file only when a later one exists and all of its own records are trimmed. It starts the
    later one at the first append after `segment.ms`, so on a quiet partition this appends a filler.
    """
    if (file_span := runtime.topics.file_span()) is None:
        return 0
    reader, epoch, partition = runtime.reader, checkpoint.epoch, checkpoint.partition
    # After a repartition, this partition's files may hold the text of spaces that have left it.
    present_partitions = {partition}
    for earlier in reader.history(epoch).epochs_before(epoch):
        if partition < earlier.partitions:
            present_partitions.update(epoch.partitions_sharing_spaces(earlier, partition))
    scrub_times, before = [], datetime.now(UTC) - file_span
    for name in {runtime.placement().home_of(one) for one in present_partitions}:
        with runtime.on(name).database.read() as connection:
            scrub_times.append(upkeep.last_scrub_before(connection, sorted(present_partitions), before))
    if not (scrub_time := max(filter(None, scrub_times), default=None)):
        return 0
    next_file_from = scrub_time + file_span + timedelta(milliseconds=1)
    end = reader.end_offset(partition)
    offset = reader.first_offset_since(partition, next_file_from)
    if offset >= end and (checkpoint.last_time or scrub_time) < next_file_from:
        runtime.topics.start_new_file(partition)
    return offset
