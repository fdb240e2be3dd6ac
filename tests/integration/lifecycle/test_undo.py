import pytest

from support.chats import drawn, texts
from support.traces import problems
from treemem import Conflict, InvalidInput, NotFound


@pytest.fixture
def snapshot(deployment, memory):
    deployment.keep_folding()
    memory.remember("Budget 5000", "constraint", task="buy", key="budget")
    memory.stage("buy", "compare")
    gone = memory.remember("Supplier A", "result", task="buy")
    snapshot = memory.snapshot("buy")
    memory.remember("Budget 4500", task="buy", key="budget")
    memory.forget(gone.id)
    memory.stage("buy", "order")
    memory.remember("Supplier B", "result", task="buy")
    memory.remember("Elsewhere")
    return snapshot


def test_a_rewind_puts_a_task_back_and_leaves_its_claims_and_all_else(deployment, memory, snapshot):
    assert memory.claim("buy", "pay", lease=0.001).won

    memory.rewind("buy", snapshot.position).wait()

    resumed = memory.resume("buy", touch=False)
    assert (resumed.stage, texts(resumed.nodes)) == ("compare", ["Budget 5000", "Supplier A"])
    assert all(resumed.checks.values())
    assert [claim.state for claim in resumed.claims] == ["in_doubt"]
    assert not memory.claim("buy", "pay").won
    assert "Elsewhere" in texts(memory.nodes())
    assert problems(deployment) == []


def test_a_fork_has_the_task_as_it_was_with_its_keys_and_claims_and_goes_its_own_way(
    deployment, memory, snapshot
):
    claim = memory.claim("buy", "pay")

    memory.fork("buy", "retry", snapshot.position).wait()
    memory.remember("Budget 9000", task="retry", key="budget")

    resumed = memory.resume("retry", touch=False)
    assert (resumed.stage, texts(resumed.nodes)) == ("compare", ["Budget 9000", "Supplier A"])
    assert all(resumed.checks.values())
    assert memory.get(key="budget", task="buy").text == "Budget 4500"
    inherited = memory.claim("retry", "pay")
    assert (inherited.won, inherited.effect_key) == (False, claim.effect_key)
    with pytest.raises(Conflict, match="already a task"):
        memory.fork("buy", "retry")
    with pytest.raises(NotFound, match="was then no task"):
        memory.rewind("retry", snapshot.position)
    assert problems(deployment) == []


def test_a_revert_undoes_one_release_and_what_was_drawn_from_it_and_leaves_others_work(deployment, memory):
    bad = deployment.memory(agent="bot", release="2.0")
    good = [memory.remember(f"good {name}", key=name) for name in "abc"]
    turn = memory.observe("I live in Oslo")
    deployment.extract()
    for name in "aac":
        bad.remember("junk", key=name)
    bad.forget(good[1].id)
    bad.remember("more junk")
    bad.observe("I moved to Lima")
    memory.remember("mended c", key="c")
    deployment.memory(agent="bot", release="1.9").remember("fine")
    deployment.extract()

    dry = memory.revert(release="2.0", dry_run=True)
    assert (dry.events, texts(dry.left), dry.position) == (6, ["mended c"], None)
    memory.revert(release="2.0")
    deployment.extract()

    assert texts(drawn(memory)) == ["good a", "good b", "mended c", "I live in Oslo", "fine"]
    assert memory.get(turn.id).valid_until is None
    assert memory.revert(release="2.0").changes == []
    assert problems(deployment) == []
    with pytest.raises(InvalidInput, match="say which writes"):
        memory.revert()


def test_a_revert_is_recorded_under_its_own_agent_and_release(deployment, memory):
    deployment.keep_folding()
    deployment.memory(agent="bot", release="2.0").remember("junk")

    deployment.memory(agent="janitor", release="7").revert(release="2.0")

    (undone,) = memory.events(agent="janitor", after="latest")
    assert (undone.type, undone.release) == ("treemem.undone.v1", "7")


def test_the_shell_reverts_a_whole_tenant(deployment, memory):
    deployment.keep_folding()
    deployment.env |= {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    for name in ("alice", "bob"):
        memory.space(name).remember("good", key="k")
        deployment.memory(name, agent="bot").remember("junk", key="k")

    assert "Changed 2 nodes" in deployment.treemem("revert", "--all-spaces", "--agent", "bot").stdout
    assert [memory.space(name).get(key="k", after="latest").text for name in ("alice", "bob")] == ["good"] * 2
