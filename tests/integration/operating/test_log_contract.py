"""What every log does, whether it is in Kafka or in a file."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from secrets import token_hex

import pytest

from treemem import Halted, KafkaSettings
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_events.codec import Message
from treemem_events.reader import Trimmed
from treemem_events.routing import partition_of

KEY = b"default/alice"
OWN = partition_of(KEY, 3)


@pytest.fixture(params=["file", pytest.param("kafka", marks=pytest.mark.kafka)])
def settings(request, tmp_path):
    if request.param == "file":
        return Settings(embedded_log=tmp_path / "my log?" / "日志.sqlite")
    return Settings(kafka=KafkaSettings(request.getfixturevalue("stack").env["TREEMEM_KAFKA"], token_hex(4)))


@pytest.fixture
def log(settings):
    with Runtime(settings) as runtime:
        runtime.epoch = runtime.topics.create(3, 2**20)
        yield runtime


def values(log, start=0, **options):
    end = log.reader.end_offset(OWN)
    return [record.value for record in log.reader.read(log.epoch, OWN, start, end, **options).records]


def test_a_log_is_made_once_and_keeps_its_partitions(settings):
    with Runtime(settings) as log:
        with pytest.raises(Halted, match="treemem migrate"):
            log.writer.append([Message(KEY, b"early")])
        epoch = log.topics.create(3, 2**20)

        assert log.topics.create(5, 2**20) == epoch == log.reader.epoch()
        assert (epoch.number, log.reader.end_offsets(range(epoch.partitions))) == (1, [0, 0, 0])
        with pytest.raises(Halted, match="deleted and made again"):
            log.topics.check(replace(epoch, topic_id="another"))


def test_records_come_back_in_order_by_key_with_their_append_times(log, settings):
    before = datetime.now(UTC) - timedelta(seconds=1)
    messages = [Message(f"default/{n % 5}".encode(), bytes([n]) * (n + 1)) for n in range(30)]

    positions = log.writer.append(messages)

    with Runtime(settings) as other:
        read = [
            r
            for p, end in enumerate(other.reader.end_offsets(range(3)))
            for r in other.reader.scan(log.epoch, p, 0, end)
        ]
    assert [(r.position, (r.key, r.value)) for r in read] == sorted(zip(positions, messages, strict=True))
    assert [p.partition_number for p in positions] == [partition_of(key, 3) for key, _ in messages]
    assert positions[::5] == sorted(positions[::5])
    assert all(before < record.time <= datetime.now(UTC) for record in read)


def test_a_read_keeps_to_its_bounds(log):
    log.writer.append([Message(KEY, b"%d" % number) for number in range(5)])

    assert values(log, 1, limit=2) == [b"1", b"2"]
    assert log.reader.read(log.epoch, OWN, 1, 5, limit=2).next_offset == 3
    assert log.reader.read(log.epoch, OWN, 5, 5) == ([], 5)
    assert log.reader.first_offset_since(OWN, datetime(2000, 1, 1, tzinfo=UTC)) == 0
    assert log.reader.first_offset_since(OWN, datetime.now(UTC) + timedelta(days=1)) == 5


def test_writers_side_by_side_each_get_offsets_of_their_own(log, settings):
    with Runtime(settings) as other, ThreadPoolExecutor(4) as pool:
        writers = [log.writer, other.writer] * 20
        sent = list(pool.map(lambda n: writers[n].append([Message(KEY, b"%d" % n)])[0].offset, range(40)))

    assert [values(log)[offset] for offset in sent] == [b"%d" % number for number in range(40)]


def test_trimmed_records_are_gone_and_their_offsets_are_not_used_again(log):
    log.writer.append([Message(KEY, b"old")] * 3)

    log.topics.trim(OWN, 3)
    log.topics.trim(OWN, 1)

    assert log.writer.append([Message(KEY, b"new")])[0].offset == log.reader.start_offset(OWN) == 3
    assert values(log, 3) == [b"new"]
    with pytest.raises(Trimmed):
        values(log, 2)


def test_the_control_topic_is_read_on_from_an_offset(log):
    _, end = log.reader.read_control(0)
    log.topics.append_control("a", {"n": 1})

    events, later = log.reader.read_control(end)

    assert [(event["type"], event["data"]) for event in events] == [("a", {"n": 1})]
    assert log.reader.read_control(later) == ([], later)


def test_a_watcher_notices_another_s_append(log, settings):
    watcher = log.reader.watch([0, 0, 0])
    assert watcher.wait_for_appends(0.05) == []

    with Runtime(settings) as other:
        other.writer.append([Message(KEY, b"news")])

    assert watcher.wait_for_appends(60) == [OWN]
    watcher.close()
