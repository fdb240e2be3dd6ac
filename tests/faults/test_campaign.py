from contextlib import closing

import pytest
from kafka import TopicPartition

from faults.campaign import run
from faults.fleet import Fleet, patiently
from support.waiting import until
from treemem_events.kafka.errors import Acl

pytestmark = pytest.mark.extras


def test_a_short_campaign_loses_nothing(tmp_path):
    report = run(tmp_path, seed=1, faults=45, events=3000, brokers=1)

    assert report.violations == []
    # A fault that is drawn while its target rests is left out.
    assert len(report.struck) >= 10 and report.at_points
    assert (
        report.struck["repartition"]
        and report.struck["move a partition"]
        and report.struck["fail over postgres"]
    )
    assert any(kind.startswith("network") for kind in report.struck)
    assert report.figures["erasures"] and report.figures["claims"]


def test_the_checker_fails_when_the_checkpoint_commits_without_its_rows(tmp_path):
    found = " ".join(run(tmp_path, seed=1, faults=8, events=1500, brokers=1, torn=True).violations)

    assert "live and replayed differ" in found
    # The lost commit may hold nothing but a claim, which is acknowledged only once it has been read back.
    assert "acknowledged events were not applied" in found or "there is no claim" in found


def test_a_reader_follows_a_leader_that_moves_between_running_brokers(tmp_path):
    with closing(Fleet(tmp_path, brokers=2)) as fleet:
        fleet.start_kafka()
        patiently(fleet.require_brokers)
        runtime = fleet.runtime
        patiently(lambda: runtime.topics.create(1, 2**20))

        def leader():
            with runtime.topics._admin(Acl("DESCRIBE", "any")) as admin:
                (partition,) = admin.describe_topics([runtime.reader.topic])[0]["partitions"]
            return partition["leader_id"]

        assert patiently(lambda: runtime.reader.end_offset(0)) == 0
        other = 3 - leader()
        with runtime.topics._admin(Acl("DESCRIBE", "any")) as admin:
            admin.alter_partition_reassignments({TopicPartition(runtime.reader.topic, 0): [other]})
        until(lambda: leader() == other)

        assert runtime.reader.end_offset(0) == 0
