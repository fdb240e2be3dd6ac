"""Today's code opens what a release stored, and reads from it what that release read."""

import json
import shutil
from pathlib import Path
from secrets import token_hex

import pytest
from confluent_kafka import Producer

from compat.comparing import lost
from compat.reading import BY_VECTOR, as_json, lines_of, read_spaces
from compat.servers import old_stack_folder, running
from support.local import LocalStack, treemem
from support.waiting import until
from treemem import Memory, Unauthorized

# An import gives these fields new values.
NEW_IN_A_COPY = {"position", "created_at", "updated_at", "accessed_at"}


def recorded_spaces(release):
    spaces = release.load("reads")["spaces"]
    for space in spaces.values():
        for resumed in space["resume"].values():
            resumed["text"] = lines_of(resumed["text"])
        for hits in space["recall"].values():
            for hit in hits:
                del hit["id"]  # a node and its copy in a fork score the same, and may come in either order
    return spaces


def recorded_digests(release):
    return {name: space["digest"] for name, space in recorded_spaces(release).items()}


def verified_digests(env):
    """Runs `treemem verify`, which fails unless the tables agree with the log, and returns its digests."""
    verdicts = json.loads(treemem("verify", "--json", env=env).stdout)
    return {f"{verdict['tenant']}/{verdict['space']}": verdict["digest"] for verdict in verdicts}


def client(release, url, token="default", space="alice"):
    return Memory(space, url, release.load("tokens")["tokens"][token], timeout=120)


def test_a_migrated_dump_reads_as_it_did(release, upgraded):
    today = read_spaces(upgraded["TREEMEM_URL"], release.load("tokens")["tokens"])

    assert lost(recorded_spaces(release), today) == []


def test_a_migrated_dump_is_searched_by_its_vectors_and_by_those_that_were_still_due(release, upgraded):
    with client(release, upgraded["TREEMEM_URL"]) as memory:
        memory.settle()
        for query, wanted in BY_VECTOR.items():
            assert wanted in memory.recall(query, decay=0, touch=False)[0].text


def test_a_migrated_dump_agrees_with_its_log_after_upkeep(release, upgraded):
    treemem("upkeep", "--now", env=upgraded)

    assert verified_digests(upgraded) == recorded_digests(release)


def test_tokens_keep_their_grants(release, upgraded):
    url = upgraded["TREEMEM_URL"]
    with client(release, url, "reader") as reader, client(release, url, "acme") as acme:
        assert reader.spaces() == ["alice"]
        assert acme.spaces() == ["alice", "小梅"]
        with pytest.raises(Unauthorized):
            reader.remember("This token may only read")
    with client(release, url, "revoked") as revoked, pytest.raises(Unauthorized, match="revoked"):
        revoked.nodes()


def test_a_sqlite_log_and_its_archive_rebuild_an_empty_database(release, copy_log):
    env = copy_log()

    treemem("rebuild", env=env)

    assert verified_digests(env) == recorded_digests(release)


@pytest.mark.kafka
def test_an_archive_and_a_control_topic_open_in_kafka(release, stack, copy_log):
    env, topic, reads = copy_log(), f"compat_{token_hex(4)}", release.load("reads")
    del env["TREEMEM_EMBEDDED_LOG"]
    env |= {name: stack.env[name] for name in ("TREEMEM_KAFKA", "TREEMEM_VALKEY_URL")}
    env |= {"TREEMEM_KAFKA_TOPIC": topic, "TREEMEM_SCHEMA": topic, "TREEMEM_EMBEDDER": "none"}
    archive = Path(env["TREEMEM_ARCHIVE"])
    shutil.move(archive / "treemem.events", archive / topic)  # the shared Kafka has a topic of that name

    treemem("reopen", "--yes", env=env)
    # The last records, a revocation and a policy, came after the archive's copy of the control topic.
    producer = Producer({"bootstrap.servers": env["TREEMEM_KAFKA"]})
    for record in (release.folder / "control.jsonl").read_bytes().splitlines():
        producer.produce(f"{topic}.control", record, partition=0)
    assert producer.flush(120) == 0

    assert lost(reads["tokens"], json.loads(treemem("token", "list", "--json", env=env).stdout)) == []
    with running("api", env) as url:
        for name, digest in reads["archived_digests"].items():
            with client(release, url, *name.split("/")) as memory:
                assert memory.digest() == digest
                assert lost(reads["spaces"][name]["policy"], memory.policy().model_dump(mode="json")) == []
        with client(release, url, "revoked") as revoked, pytest.raises(Unauthorized, match="revoked"):
            revoked.nodes()


def test_an_export_imports_as_the_same_nodes(release, memory):
    recorded = recorded_spaces(release)["default/alice"]

    memory.import_file(release.folder / "export.jsonl")

    kept = {
        node["id"]: {name: value for name, value in node.items() if name not in NEW_IN_A_COPY}
        for node in recorded["nodes"]
    }
    assert lost(kept, {node["id"]: node for node in as_json(memory.nodes(None))}) == []
    for task, resumed in recorded["resume"].items():
        assert lines_of(memory.resume(task).text) == resumed["text"]


def test_up_upgrades_an_old_stack_folder(release, programs):
    with old_stack_folder(release, programs) as folder, LocalStack(folder) as old:
        old.up("--embedded")

        today = read_spaces(old.env["TREEMEM_URL"], release.load("tokens")["tokens"])
        # The stack moves over to today's default model, which finds other hits after the first.
        recorded = {name: space | {"recall": {}} for name, space in recorded_spaces(release).items()}
        assert lost(recorded, today) == []

        with Memory("alice", **old.client) as memory:
            until(lambda: "replacing" not in old.run("status").stdout)
            assert "peanuts" in memory.recall("what am I allergic to?")[0].text
            assert "golden retriever" in memory.recall("我养了什么狗")[0].text
            written = memory.remember("Prefers jasmine tea", key="drink", version=2)
            assert written.wait() == "applied"
            assert memory.recall("jasmine")[0].id == written.id
            texts = [version.text for version in memory.history(written.id)]
            assert texts == ["Prefers green tea", "Prefers oolong tea", "Prefers jasmine tea"]
        assert treemem("verify", env=old.env).stdout.startswith("Live and replayed trees are equal in 4")
