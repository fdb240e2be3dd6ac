"""A deployment with two databases, and partitions that move between them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from support.deployment import logged, scrape
from support.local import LocalStack, treemem
from support.proxy import Proxy
from support.waiting import until
from treemem import Halted, InvalidInput, Memory, Unauthorized, Unavailable
from treemem_core.projections import move_partition as moving
from treemem_core.projections.rebuild import rebuild
from treemem_core.projections.repartition import repartition
from treemem_core.projections.verify import verify
from treemem_core.store import schema
from treemem_core.store.tables import NAMES
from treemem_events.routing import partition_of
from treemem_workers.jobs.embed import embed
from treemem_workers.jobs.extract import extract
from treemem_workers.jobs.upkeep import run, run_if_due

# The names of two spaces, which are on the partitions 0 and 1 of two.
STAYING, MOVING = (
    next(
        name
        for name in map("space-{}".format, range(99))
        if partition_of(f"default/{name}".encode(), 2) == number
    )
    for number in (0, 1)
)


@pytest.fixture(scope="module")
def second_url(stack):
    url = stack.env["TREEMEM_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as connection, suppress(psycopg.errors.DuplicateDatabase):
        connection.execute("CREATE DATABASE second")
    return make_conninfo(url, dbname="second")


@pytest.fixture
def two(deploy, second_url):
    return deploy(partitions=2, database_second_url=second_url)


def move(deployment, partition=1, to="second"):
    notices = []
    moving.move_partition(deployment.runtime, partition, to, notices.append)
    return notices


@pytest.fixture
def quick_moves(monkeypatch):
    """For tests in which nothing reads during a move."""
    monkeypatch.setattr(moving, "LEASE_SECONDS", 0)
    monkeypatch.setattr("treemem_events.control.Control.state.__defaults__", (0.05,))


def tables_with(deployment, database, text):
    with deployment.runtime.on(database).database.read() as connection:
        found = "SELECT FROM {} t WHERE t::text ILIKE '%{}%'"
        return {table for table in NAMES if connection.execute(found.format(table, text)).fetchall()}


def problems(deployment):
    return [one for one in verify(deployment.runtime) if one.problem]


def test_a_move_loses_nothing_while_agents_write_read_and_watch(two):
    memory, stop = two.keep_folding().memory(MOVING), threading.Event()
    changes, written = memory.watch(), []

    def count_up():
        while not stop.is_set():
            # Each write is rejected unless the one before it was applied first.
            text = f"at {len(written)}"
            written.append(memory.remember(text, key="counter", version=len(written)))
            assert [hit.text for hit in memory.recall(text, touch=False)] == [text]

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(count_up)
        try:
            until(lambda: len(written) > 3)
            assert "from main to second" in two.treemem("move-partition", "1", "--to", "second").stdout
            assert tables_with(two, "main", "counter") == set()
            assert move(two, to="main") == []
        finally:
            stop.set()
        writing.result()

    assert memory.get(key="counter").version == len(written)
    assert [next(changes).position for _ in written] == [receipt.position for receipt in written]
    assert tables_with(two, "second", "counter") == set()
    assert problems(two) == []


def test_every_kind_of_work_and_read_finds_a_moved_space(two, quick_moves):
    home, alice, bob = two.runtime.on("second"), two.keep_folding().memory(MOVING), two.memory(STAYING)
    bob.remember("Bob likes Zanzibar")
    secret = alice.remember("Alice hides in Zanzibar")
    two.produce(b"not json", key=f"default/{MOVING}")
    secret.wait()
    move(two)
    alice.observe("I live in Lima.", session="s")
    with ThreadPoolExecutor(1) as pool:
        settling = pool.submit(alice.settle)
        until(lambda: extract(home) or settling.done())
        settling.result()

    assert "I live in Lima" in alice.profile().text
    assert {hit.space for hit in bob.recall("Zanzibar", also=[MOVING])} == {STAYING, MOVING}
    assert all(name in bob.context("Zanzibar", also=[MOVING]).text for name in ("Alice hides", "Bob likes"))
    assert bob.spaces() == sorted([STAYING, MOVING])
    assert alice.set_policy(dry_run=True).would_archive == []
    assert {entry["space"] for entry in json.loads(two.treemem("audit", "--json").stdout)} == {
        STAYING,
        MOVING,
    }
    assert len(json.loads(two.treemem("dead-letters", "--json").stdout)) == 1
    assert json.loads(two.treemem("status", "--json").stdout)["databases"] == {"main": [0], "second": [1]}
    metrics = scrape(two.url)
    assert (metrics["treemem_spaces"], metrics["treemem_server_up{postgres-second}"]) == (2, 1)
    assert {"treemem_fold_lag_events{0}", "treemem_fold_lag_events{1}"} <= metrics.keys()

    alice.erase(secret.id).wait()
    two.treemem("upkeep", "--now")
    assert [erasure.done for erasure in alice.erasures()] == [True]
    digests = alice.digest(), bob.digest()
    two.treemem("rebuild", "--space", MOVING)
    rebuild(two.runtime)
    assert (alice.digest(), bob.digest()) == digests
    assert tables_with(two, "main", "Lima") == tables_with(two, "second", "Zanzibar") == set()
    assert problems(two) == []


def test_vectors_move_with_their_partition(deploy, second_url, endpoint, quick_moves):
    two = deploy(
        partitions=2, database_second_url=second_url, embedder="openai:model-8", embedder_url=endpoint.url
    )
    two.memory(MOVING).remember("Likes green tea")
    two.memory(STAYING).remember("Likes black coffee")
    two.fold()
    embed(two.runtime)

    move(two)

    for name in ("main", "second"):
        with two.runtime.on(name).database.read() as connection:
            counts = "SELECT (SELECT count(embedding) FROM vectors), (SELECT count(*) FROM embed_queue)"
            assert connection.execute(counts).fetchall() == [(1, 0)]


def test_an_outage_leaves_the_other_database_served_and_its_partitions_can_be_moved_away(
    deploy, second_url, quick_moves
):
    with Proxy(int(conninfo_to_dict(second_url)["port"])) as proxy:
        url = make_conninfo(second_url, port=proxy.port)
        two = deploy(partitions=2, database_second_url=url, probe_milliseconds=3000)
        alice, bob = two.memory(MOVING), two.memory(STAYING)
        move(two)
        alice.remember("before")
        two.fold()
        proxy.freeze()
        alice.remember("during")
        bob.remember("still served")
        two.runtime.tree_projection.catch_up(0)
        with ThreadPoolExecutor(20) as pool:
            hanging = [pool.submit(alice.nodes, timeout=1) for _ in range(20)]
            assert [node.text for node in bob.nodes()] == ["still served"]
            assert httpx.get(f"{two.url}/readyz", timeout=60).json() == {
                "ok": True,
                "down": ["postgres-second"],
            }
            assert all(isinstance(read.exception(), Unavailable) for read in hanging)
        proxy.thaw()
        without = two.runtime_with(database_second_url=make_conninfo(second_url, dbname="lost"))
        with without:
            notices = []
            moving.move_partition(without, 1, "main", notices.append)

        assert "goes on without the database 'second'" in notices[0]
        assert [node.text for node in alice.nodes()] == ["before", "during"]
        run_if_due(two.runtime.on("second"), 1)
        assert tables_with(two, "second", "before") == set()


def test_a_move_that_dies_before_the_switch_leaves_a_copy_that_upkeep_deletes(two, quick_moves, monkeypatch):
    alice = two.memory(MOVING)
    alice.remember("Zanzibar")
    two.fold()
    with monkeypatch.context() as patches, pytest.raises(ZeroDivisionError):
        patches.setattr(type(two.runtime.topics), "append_control", lambda *_: 1 / 0)
        move(two)
    assert "nodes" in tables_with(two, "second", "Zanzibar")
    assert alice.spaces() == [MOVING]

    for database in ("main", "second"):
        run_if_due(two.runtime.on(database), 1)

    assert tables_with(two, "second", "Zanzibar") == set()
    assert [node.text for node in alice.nodes()] == ["Zanzibar"]


def test_a_lost_database_is_rebuilt_alone(two, quick_moves):
    alice = two.memory(MOVING)
    alice.remember("kept")
    move(two)
    schema.drop(two.runtime.on("second").database)

    two.treemem("rebuild", "--database", "second")

    assert [node.text for node in alice.nodes()] == ["kept"]


def test_mistakes_are_refused_by_name(two, quick_moves, second_url):
    for arguments, message in (
        (["move-partition", "2", "--to", "second"], "there is no partition 2; the log has 0 to 1"),
        (["move-partition", "1", "--to", "third"], "set TREEMEM_DATABASE_THIRD_URL"),
        (["rebuild", "--database", "third"], "there is main, second"),
    ):
        assert message in two.treemem(*arguments, status=1).stderr
    with pytest.raises(
        InvalidInput, match="TREEMEM_DATABASE_THIRD_URL is the same as TREEMEM_DATABASE_SECOND"
    ):
        two.runtime_with(database_third_url=second_url)
    move(two)
    assert "is in the database second" in two.treemem("move-partition", "1", "--to", "SECOND").stdout
    misnamed = two.runtime_with(database_second_url="", database_other_url=second_url)
    with misnamed, pytest.raises(Halted, match="TREEMEM_DATABASE_SECOND_URL is not set"):
        list(verify(misnamed))
    two.env["TREEMEM_DATABASE_SECOND_URL"] = ""
    assert "no database holds partition 1" in two.treemem("status", status=1).stdout


@pytest.mark.kafka
def test_a_repartition_keeps_each_space_in_its_database_and_the_workers_serve_both(two):
    worker = two.spawn("worker", "--queues", "fold")
    two.spawn("dispatcher")
    spaces = [two.memory(f"space-{number}") for number in range(8)]
    secrets = [memory.remember("Zanzibar") for memory in spaces]
    logged(worker, "worker ready")
    move(two)
    with pytest.raises(InvalidInput, match="must be a multiple of 2"):
        repartition(two.runtime, 3)

    repartition(two.runtime, 4)
    assert two.runtime.placement().by_database() == {"main": [0, 2], "second": [1, 3]}
    move(two, 3, "main")
    for memory, secret in zip(spaces, secrets, strict=True):
        memory.remember("after")
        memory.erase(secret.id).wait()
    for partition in range(4):
        run(two.runtime.home_of(partition), partition, thorough=True)

    assert {tuple(hit.text for hit in memory.recall("after", after="latest")) for memory in spaces} == {
        ("after",)
    }
    assert all(memory.erasures()[0].done for memory in spaces)
    assert problems(two) == []


@pytest.mark.extras
def test_up_starts_a_second_database_and_keeps_it(tmp_path):
    with LocalStack(tmp_path / "stack", env={"TREEMEM_EMBEDDER": "none", "TREEMEM_PARTITIONS": "2"}) as stack:
        stack.up("--embedded", "--databases", "2")
        Memory(MOVING, **stack.client).observe("I live in Lima.")
        treemem("move-partition", "1", "--to", "second", env=stack.env)
        stack.run("down")
        stack.up("--embedded")

        with Memory(MOVING, **stack.client) as memory:
            memory.settle()
            assert "I live in Lima" in memory.profile().text
        assert stack.processes()["postgres-second"]["running"]


def test_a_token_has_the_same_reach_in_both_databases(two, quick_moves):
    move(two)
    two.keep_folding()
    for name in (STAYING, MOVING):
        two.memory(name).remember(f"a note in {name}").wait()
    token = two.tokens.issue("default", {MOVING: ["read"]})
    reader = two.memory(MOVING, token=token)

    assert [node.text for node in reader.nodes()] == [f"a note in {MOVING}"]
    with pytest.raises(Unauthorized):
        reader.recall("note", also=[STAYING])
    assert two.memory(MOVING, token=two.tokens.issue("acme")).nodes() == []

    def is_refused():
        with suppress(Unauthorized):
            return not reader.nodes()
        return True

    two.treemem("token", "revoke", "-", input=token)
    assert until(is_refused)
