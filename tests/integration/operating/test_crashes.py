"""An event that kills its worker, with no exception to catch."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.local import ROOT, run
from support.traces import problems
from support.waiting import until
from treemem import Halted
from treemem_core.store.crashes import BATCH_DEATHS, ITEM_DEATHS, CrashGuard


def deaths(deployment, *arguments):
    env = deployment.env | {"PYTHONPATH": str(ROOT / "tests")}
    return int(run([sys.executable, "-m", "support.fatal", *arguments], env).stdout)


def set_aside(deployment, status=0):
    # No graph worker runs here, so its lag is however long the test has taken.
    report = json.loads(deployment.treemem("status", "--json", "--max-lag", "3600", status=status).stdout)
    return [(item["job"], item["space"], item["position"], item["node_id"]) for item in report["set_aside"]]


def texts(nodes):
    return [node.text for node in nodes]


def test_one_that_kills_the_fold_parks_its_space_alone_and_can_be_skipped(deployment):
    alice, bob = deployment.memory("alice"), deployment.memory("bob")
    alice.remember("before")
    fatal = alice.remember("fatal")
    alice.remember("after")
    bob.remember("beside")

    assert deaths(deployment, "fold") == BATCH_DEATHS + ITEM_DEATHS

    assert texts(bob.nodes()) == ["beside"]
    with pytest.raises(Halted, match=f"parked at {fatal.position}: 3 workers died on it"):
        alice.nodes()
    assert set_aside(deployment, status=1) == [("fold", "alice", fatal.position, None)]
    assert deaths(deployment, "fold", "rebuild") == 0

    deployment.treemem("skip", "--space", "alice")

    assert deaths(deployment, "fold", "rebuild") == 0
    assert texts(alice.nodes()) == ["before", "after"]
    assert problems(deployment) == []


def test_a_release_that_mends_the_fault_folds_the_event_after_all(deployment):
    memory = deployment.memory()
    memory.remember("fatal")
    deaths(deployment, "fold")

    deployment.treemem("rebuild", "--space", "alice")

    assert (texts(memory.nodes()), set_aside(deployment)) == (["fatal"], [])


@pytest.mark.parametrize("job", ["search", "embed", "extract"])
def test_one_that_kills_another_job_is_passed_over_there_and_stays_findable(deploy, endpoint, job):
    deployment = deploy(embedder="openai:bag-64", embedder_url=endpoint.url)
    memory = deployment.memory()
    memory.observe("I play oboe")
    fatal = memory.observe("fatal walruses")
    memory.observe("I live in Oslo")
    memory.end_session()

    assert deaths(deployment, job) == BATCH_DEATHS + ITEM_DEATHS

    assert set_aside(deployment)[-1] == (job, "alice", fatal.position, fatal.id)
    assert memory.recall("fatal walruses", after="latest")[0].id == fatal.id
    assert {"I play oboe", "I live in Oslo"} <= set(texts(memory.nodes(layer="memory")))
    assert deployment.sql("SELECT FROM embed_queue UNION ALL SELECT FROM extract_queue") == []


def test_a_few_deaths_that_are_no_event_s_fault_set_nothing_aside(deployment):
    memory = deployment.memory()
    for text in ("one", "two"):
        memory.remember(text)
    deployment.sql("INSERT INTO attempts VALUES ('fold:0', 10)")

    deployment.fold()

    assert texts(memory.nodes()) == ["one", "two"]
    assert deployment.sql("SELECT FROM set_aside UNION ALL SELECT FROM attempts") == []


@pytest.mark.parametrize("folded", [False, True])
def test_skip_takes_any_position_of_the_space(deployment, folded):
    memory = deployment.memory()
    receipts = [memory.remember(text) for text in ("before", "unwanted", "after")]
    if folded:
        deployment.fold()

    skipped = deployment.treemem("skip", "--space", "alice", "--position", receipts[1].position)

    assert (skipped.stdout, skipped.stderr) == (f"Skipped the event at {receipts[1].position}.\n", "")
    assert texts(memory.nodes()) == ["before", "after"]
    assert problems(deployment) == []


def test_skip_refuses_another_space_s_event_and_an_erasure(deployment):
    memory = deployment.memory()
    erasure, other = memory.erase(memory.remember("secret").id), memory.space("bob").remember("note")
    deployment.fold()

    for position, cause in ((other.position, "has no event at"), (erasure.position, "cannot be undone")):
        assert (
            cause in deployment.treemem("skip", "--space", "alice", "--position", position, status=1).stderr
        )


def test_an_empty_option_is_not_taken_for_a_missing_one(deployment):
    assert "no projection ''" in deployment.treemem("rebuild", "--projection", "", status=1).stderr
    assert (
        "is not parked" not in deployment.treemem("skip", "--space", "a", "--position", "", status=1).stderr
    )


def test_status_fails_when_the_fold_lags(deployment):
    deployment.memory().remember("note")

    assert (
        "behind on partition 0, at offset 0"
        in deployment.treemem("status", "--max-lag", "0", status=1).stdout
    )
    deployment.treemem("status", "--max-lag", "600")


def test_the_guard_works_while_a_rebuild_waits_for_the_transaction_around_it(deployment):
    database, processed = deployment.runtime.database, []
    with ThreadPoolExecutor() as pool, database.write():
        pool.submit(deployment.sql, "BEGIN; LOCK TABLE checkpoints; COMMIT")
        until(
            lambda: deployment.sql(
                "SELECT FROM pg_locks WHERE relation = 'checkpoints'::regclass AND NOT granted"
            )
        )

        CrashGuard(database, "embed").run(["batch"], [1, 2], None, processed.extend, None)

    assert processed == [1, 2]
