import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from treemem import Conflict, Halted, InvalidInput, Unavailable
from treemem_core.projections.rebuild import migrate, rebuild
from treemem_core.projections.verify import verify
from treemem_core.store import schema
from treemem_core.store.tables import NAMES


def problems(deployment):
    return {verdict.space: verdict.problem for verdict in verify(deployment.runtime) if verdict.problem}


def fill(memory):
    with memory.batch():
        memory.stage("buy", "ask")
        memory.remember("5000", task="buy", key="budget")
        memory.snapshot("buy", "quotes")
        memory.feedback(memory.remember("4500", task="buy", key="budget").id, "useful")
    return memory


def test_reads_and_writes_go_on_through_rebuilds_and_none_is_lost(deploy):
    deployment = deploy(partitions=3).keep_folding()
    memory, stop = deployment.memory(), threading.Event()
    with memory.batch():
        for number in range(1500):
            memory.space(f"old-{number % 10}").remember("note")

    def work(name):
        space, version = memory.space(name), 0
        while not stop.is_set() or version < 3:
            receipt = space.remember("note", key="counter", version=version)
            version += 1
            assert space.get(receipt.id).version == version
        return version

    with ThreadPoolExecutor() as pool:
        working = {name: pool.submit(work, name) for name in "abc"}
        try:
            for _ in range(3):
                rebuild(deployment.runtime)
        finally:
            stop.set()

    for name, writes in working.items():
        assert [event.outcome for event in memory.space(name).events()] == ["applied"] * writes.result()
    assert problems(deployment) == {}
    assert deployment.sql("SELECT nspname FROM pg_namespace WHERE nspname ~ %s", deployment.name) == [
        (deployment.name,)
    ]


@pytest.mark.parametrize(
    "lost", ["SCHEMA {} CASCADE", "TABLE nodes", f"TABLE {', '.join(NAMES)}"], ids=range(3)
)
def test_dropped_tables_come_back_with_the_same_digest(deployment, lost):
    memory = fill(deployment.memory())
    deployment.fold()
    digest = memory.digest()

    deployment.sql(f"DROP {lost.format(deployment.name)}")
    with pytest.raises(Unavailable, match="run `treemem rebuild`"):
        memory.nodes(timeout=0.2)
    rebuild(deployment.runtime)

    assert memory.digest() == digest


def test_new_tables_answer_no_read_until_the_fold_has_refilled_them(deployment):
    fill(deployment.memory())
    deployment.sql(f"DROP SCHEMA {deployment.name} CASCADE")
    migrate(deployment.runtime)
    stranger = deployment.memory()

    with pytest.raises(Unavailable, match="waiting for the fold"):
        stranger.nodes(timeout=0.2)
    deployment.fold()
    assert [node.text for node in stranger.nodes()] == ["4500"]


@pytest.mark.parametrize(
    ("damage", "part"),
    [
        ("""UPDATE nodes SET content = '{"text":"9000"}' WHERE key = 'budget'""", "nodes"),
        ("DELETE FROM history", "history"),
        ("UPDATE tasks SET stage = 'pay'", "tasks"),
        ("DELETE FROM usage", "usage"),
        ("DELETE FROM spaces", "space"),
    ],
)
def test_verify_names_what_differs_from_the_log(deployment, damage, part):
    fill(deployment.memory())
    deployment.fold()

    deployment.sql(damage)

    assert problems(deployment) == {"alice": f"live and replayed differ in {part}"}


def test_verify_exits_non_zero_until_the_space_is_rebuilt(deployment):
    fill(deployment.memory())
    deployment.fold()
    deployment.sql("DELETE FROM snapshots")
    assert "default/alice: live and replayed differ" in deployment.treemem("verify", status=1).stdout

    deployment.treemem("rebuild", "--space", "alice")

    assert "equal in 1 space" in deployment.treemem("verify", "--space", "alice").stdout


def test_replay_needs_only_the_log(deployment):
    memory = fill(deployment.memory())
    added = memory.remember("tea")
    memory.forget(added.id)
    del deployment.env["TREEMEM_DATABASE_URL"]

    options = ["--space", "alice", "--from", "quotes", "--to", added.position, "--json"]
    replayed = json.loads(deployment.treemem("replay", *options).stdout)

    assert [(change["change"], change["after"]["text"]) for change in replayed["changes"]] == [
        ("changed", "4500"),
        ("added", "tea"),
    ]
    assert (replayed["events"], replayed["digest"]) == (3, memory.digest(added.position))


def test_a_rebuild_that_is_interrupted_leaves_nothing_behind(deployment):
    def interrupt(_):
        raise KeyboardInterrupt

    fill(deployment.memory())
    with pytest.raises(KeyboardInterrupt):
        rebuild(deployment.runtime, interrupt)

    assert deployment.sql("SELECT 1 FROM pg_namespace WHERE nspname = %s", f"{deployment.name}_rebuild") == []


def test_several_processes_rebuild_a_long_log(deploy, monkeypatch):
    monkeypatch.setattr("treemem_core.projections.rebuild.LONG_LOG", 10)
    deployment, steps = deploy(partitions=4), []
    memory = deployment.memory()
    with memory.batch():
        for number in range(200):
            memory.space(f"user-{number % 10}").remember(f"note {number}", key=str(number % 7))

    assert rebuild(deployment.runtime, steps.append, jobs=2) == sum(steps) == 200
    assert [verdict.problem for verdict in verify(deployment.runtime, None)] == [None] * 10


def test_only_one_rebuild_runs_at_a_time(deployment):
    with deployment.runtime.database.lock("rebuild"), pytest.raises(Conflict, match="another rebuild"):
        rebuild(deployment.runtime)


def test_a_rebuild_never_drops_someone_else_s_table(deployment):
    deployment.sql("CREATE TABLE invoices AS SELECT 1 AS number")

    with pytest.raises(InvalidInput, match="holds the table invoices"):
        rebuild(deployment.runtime)
    assert deployment.sql("SELECT * FROM invoices") == [(1,)]


def test_the_migrations_add_up_to_the_tables_that_the_code_names(deployment):
    tables = deployment.sql("SELECT tablename FROM pg_tables WHERE schemaname = %s", deployment.name)

    assert {name for (name,) in tables} == NAMES
    assert migrate(deployment.runtime) == []


def test_a_new_migration_keeps_the_data_and_an_older_release_then_stands_back(deployment, monkeypatch):
    memory = fill(deployment.memory())
    deployment.fold()
    digest, known = memory.digest(), schema._migrations()
    newer = max(known) + 1

    with monkeypatch.context() as upgraded:
        upgraded.setattr(schema, "_migrations", lambda: known | {newer: b"ALTER TABLE nodes ADD more text"})
        with pytest.raises(Halted, match="run `treemem migrate`"):
            deployment.fold()
        assert migrate(deployment.runtime) == [newer]
        deployment.fold()
        assert memory.digest() == digest

    with pytest.raises(Halted, match="upgrade treemem"):
        deployment.fold()
