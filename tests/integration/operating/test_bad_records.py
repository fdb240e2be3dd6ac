import json

import pytest

from support.deployment import cloud_event, scrape
from treemem import Halted, InvalidInput
from treemem_core.projections.repair import skip
from treemem_core.store import status


def dead_letters(deployment):
    with deployment.runtime.database.read() as connection:
        return status.dead_letters(connection, 100)[::-1]


def note(space, text="note", **more):
    return cloud_event(space, content={"text": text}, **more)


def test_odd_values_sent_straight_to_kafka_never_stall_the_fold(deployment):
    contents = [
        rb'{"text": "a\u0000b <|endoftext|>", "metadata": {"\u0000": 18446744073709551615}}',
        rb'{"text": "half \ud83d"}',
        b'{"text": "x", "metadata": {"n": NaN}}',
        b'{"text": "x", "metadata": {"n": 18446744073709551616}}',
        b'{"text": "x", "metadata": {"n": 1e999}}',
        b'{"text": "last"}',
    ]
    records = [json.dumps(cloud_event("alice", content="@")).encode().replace(b'"@"', c) for c in contents]
    deployment.produce(*records, None, b"\0\xff", key="default/alice")
    deployment.produce(b"{}", key=b"\0\xff")

    deployment.fold()

    assert [(node.text, node.metadata) for node in deployment.memory().nodes(after="latest")] == [
        ("a\0b <|endoftext|>", {"\0": 2**64 - 1}),
        ("last", {}),
    ]
    letters = dead_letters(deployment)
    assert [letter.position.offset for letter in letters] == [1, 2, 3, 4, 6, 7, 8]
    assert "beyond 64 bits" in letters[2].reason
    assert scrape(deployment.url)["treemem_dead_letters_total"] == 7


def test_librdkafka_s_default_partitioner_gives_dead_letters_that_name_murmur2_random(deploy):
    deployment = deploy(partitions=4)
    spaces = [f"用户-{number}" for number in range(12)]
    deployment.produce(*(note(space, "misplaced") for space in spaces), partitioner=None)
    deployment.produce(*(note(space, "placed") for space in spaces), partitioner="murmur2_random")

    deployment.fold()

    letters = json.loads(deployment.treemem("dead-letters", "--json").stdout)
    misplaced = {letter["key"].removeprefix("default/") for letter in letters}
    assert misplaced
    assert all("partitioner=murmur2_random" in letter["reason"] for letter in letters)
    memory = deployment.memory()
    for space in spaces:
        wanted = ["placed"] if space in misplaced else ["misplaced", "placed"]
        assert [node.text for node in memory.space(space).nodes()] == wanted


def test_an_unknown_version_parks_its_space_alone_until_an_operator_skips_it(deployment):
    deployment.produce(
        note("alice", "before"), note("alice", version=99), note("alice", "after"), note("bob")
    )
    deployment.fold()
    alice, bob = deployment.memory("alice"), deployment.memory("bob")

    with pytest.raises(Halted, match=r"parked at .* treemem\.remembered\.v99"):
        alice.nodes()
    assert [node.text for node in alice.nodes(stale_ok=True)] == ["before"]
    assert len(bob.nodes()) == 1
    assert scrape(deployment.url)["treemem_parked_spaces"] == 1
    assert "'alice' of 'default' is parked" in deployment.treemem("status", status=1).stdout

    deployment.treemem("skip", "--space", "alice")

    assert [node.text for node in alice.nodes()] == ["before", "after"]
    digest = alice.digest()
    deployment.treemem("rebuild")
    assert alice.digest() == digest


def test_a_row_that_postgres_refuses_parks_its_space_alone_and_a_rebuild_catches_it_up(deployment):
    deployment.sql("ALTER TABLE nodes ALTER key TYPE varchar(3)")
    memory = deployment.memory()
    with memory.batch():
        early, stuck, late = (memory.remember(key, key=key) for key in ("one", "seventeen", "two"))
        beside = memory.space("bob").remember("note")
    deployment.fold()

    assert (early.wait(), beside.wait()) == ("applied", "applied")
    with pytest.raises(Halted, match=f"parked at {stuck.position}: Postgres cannot hold"):
        late.wait()

    deployment.sql("ALTER TABLE nodes ALTER key TYPE text")
    deployment.treemem("rebuild", "--space", "alice")

    assert (stuck.wait(), late.wait()) == ("applied", "applied")


def test_a_space_that_is_not_parked_has_nothing_to_skip(deployment):
    with pytest.raises(InvalidInput, match="is not parked"):
        skip(deployment.runtime, "default", "alice")
