import errno
import os

import pytest

from support.chats import texts
from support.deployment import scrape
from support.traces import in_kafka, problems, segment_files, traces
from support.waiting import until
from treemem import Conflict, Halted, Unavailable
from treemem_core.projections.rebuild import rebuild


@pytest.fixture
def deployment(deploy):
    return deploy(trim_after_days=0)


def test_replay_rebuild_and_time_travel_read_across_the_archive_and_kafka(deployment, memory, monkeypatch):
    monkeypatch.setattr("treemem_workers.jobs.segments.SMALL_SEGMENT_BYTES", 1)
    first = memory.remember("one", key="k")
    memory.space("bob").remember("his")
    deployment.produce(b"{ZX91", key="default/alice")
    deployment.upkeep()
    memory.remember("two", key="k")
    deployment.upkeep()
    memory.remember("three", key="k")
    deployment.fold()
    digest, letters = memory.digest(), deployment.sql("SELECT * FROM dead_letters")

    assert (len(in_kafka(deployment)), len(segment_files(deployment))) == (1, 2)
    assert texts(memory.nodes(as_of=first.position)) == ["one"]
    assert (problems(deployment), traces(deployment, "ZX91")) == ([], set())
    rebuild(deployment.runtime)
    assert (memory.digest(), deployment.sql("SELECT * FROM dead_letters")) == (digest, letters)


def test_kafka_keeps_what_is_recent_and_small_segments_are_merged(deploy):
    deployment = deploy()
    for number in range(3):
        deployment.memory().remember(f"note {number}", key=f"k{number}")
        deployment.upkeep()

    assert (len(in_kafka(deployment)), len(segment_files(deployment))) == (3, 1)
    assert scrape(deployment.url)["treemem_unarchived_events"] == 0


def test_a_reader_whose_segment_was_replaced_reloads_and_a_second_archiver_loses(deployment, memory):
    memory.remember("one", key="a")
    deployment.upkeep()
    log = deployment.runtime.archive
    stale, rival = (log.manifest(log.require_epoch(), 0) for _ in range(2))
    memory.remember("two", key="b")
    deployment.upkeep()

    assert len(log._load_segment(stale, 0, b"default/alice")[1]) == 2
    with pytest.raises(Conflict, match="another archiver"):
        rival.commit()


def test_a_damaged_segment_is_named_and_nothing_is_purged_or_trimmed_until_it_is_repaired(deploy):
    deployment = deploy()
    memory = deployment.memory()
    memory.set_policy(grace_days=0)
    note, secret = memory.remember("note", key="a"), memory.remember("ZX91", key="b")
    deployment.upkeep()
    (file,) = segment_files(deployment)
    file.write_bytes(file.read_bytes()[:-9] + b"scribbled")
    memory.forget(note.id)
    memory.erase(secret.id)

    with pytest.raises(Halted, match=f"{file.name} is damaged"):
        deployment.upkeep()

    assert (memory.get(note.id).text, len(in_kafka(deployment))) == ("note", 4)
    assert scrape(deployment.url)["treemem_archive_problems"] == 1
    assert file.name in deployment.treemem("status", status=1).stdout
    assert texts(memory.nodes(as_of=note.position)) == ["note"]  # from Kafka

    deployment.upkeep(repair=True)
    assert (memory.get(note.id).text, traces(deployment, "ZX91")) == ("", set())
    assert scrape(deployment.url)["treemem_archive_problems"] == 0


def test_on_a_full_disk_nothing_is_purged_or_trimmed(deployment, memory, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    deployment.upkeep()
    memory.set_policy(grace_days=0)
    note = memory.remember("note")
    memory.forget(note.id)
    monkeypatch.setattr("treemem_events.archive.stores.os.fsync", full)

    with pytest.raises(Unavailable, match="No space left"):
        deployment.upkeep()

    assert (memory.get(note.id).text, len(in_kafka(deployment))) == ("note", 2)


def test_a_missing_segment_stops_a_rebuild_and_is_never_skipped(deployment, memory):
    memory.remember("note")
    deployment.upkeep()
    segment_files(deployment)[0].unlink()

    with pytest.raises(Halted, match="is missing"):
        rebuild(deployment.runtime)
    assert texts(memory.nodes()) == ["note"]


def test_workers_do_the_upkeep_by_themselves(deploy):
    deployment = deploy(upkeep_seconds=1)
    deployment.spawn("dispatcher")
    deployment.spawn("worker")
    memory = deployment.memory()

    memory.erase(memory.remember("ZX91").id)

    until(lambda: memory.erasures()[0].done)
    assert traces(deployment, "ZX91") == set()
