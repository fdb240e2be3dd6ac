"""Erased text leaves the broker's files, and not only the records that can be read."""

import time

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from support.deployment import cloud_event
from support.traces import problems
from support.waiting import until

_SEGMENT_SECONDS = 5


def on_disk(stack, deployment, text):
    for file in (stack.folder / "kafka/data" / f"{deployment.name}-0").glob("*.log*"):
        try:
            if text.encode() in file.read_bytes():
                return True
        except FileNotFoundError:  # the broker has renamed or deleted it meanwhile
            return on_disk(stack, deployment, text)
    return False


@pytest.mark.kafka
@pytest.mark.parametrize("writes_later", [False, True])
def test_erased_text_leaves_the_files_whether_or_not_more_is_written(stack, deployment, memory, writes_later):
    settings = {"segment.ms": str(_SEGMENT_SECONDS * 1000), "file.delete.delay.ms": "0"}
    entries = [ConfigEntry(*pair, incremental_operation=AlterConfigOpType.SET) for pair in settings.items()]
    topic = ConfigResource("topic", deployment.name, incremental_configs=entries)
    deployment.admin.incremental_alter_configs([topic])[topic].result()
    until(lambda: deployment.runtime.topics.file_span().total_seconds() == _SEGMENT_SECONDS)
    # Another producer's record is not compressed, so its text can be searched for.
    deployment.produce(cloud_event("alice", content={"text": "The locker's code is ZX91"}))
    memory.remember("Kept")
    deployment.fold()
    (secret,) = [node for node in memory.nodes() if "ZX91" in node.text]
    assert on_disk(stack, deployment, "ZX91")
    memory.erase(secret.id)
    memory.remember("In the same file")
    deployment.upkeep()

    time.sleep(_SEGMENT_SECONDS + 0.1)
    if writes_later:
        memory.remember("In the next file")
    deployment.upkeep()

    until(lambda: not on_disk(stack, deployment, "ZX91"))
    end = deployment.runtime.reader.end_offset(0)
    deployment.upkeep()
    assert deployment.runtime.reader.end_offset(0) == end
    assert (len(memory.nodes()), problems(deployment)) == (2 + writes_later, [])
