import httpx
import pytest

from support.chats import texts
from support.deployment import cloud_event, scrape
from support.traces import problems, traces
from treemem import InvalidInput, Unauthorized
from treemem_core.policies import Policies
from treemem_core.projections.replay import SpaceLog


def test_old_history_is_not_archived_for_its_age(deployment, memory):
    with memory.batch():
        for number in range(600):
            memory.observe(f"turn {number}", "chat", role="assistant", at="2020-01-01")

    assert deployment.upkeep()["archived"] == 0


def test_what_has_expired_is_archived_found_on_request_and_restored(deployment, memory):
    note = memory.remember("The gate sticks", ttl=0.001)
    deployment.upkeep()

    assert (memory.get(note.id).status, memory.recall("gate")) == ("archived", [])
    assert [hit.id for hit in memory.recall("gate", include_archived=True)] == [note.id]
    memory.restore(note.id)
    deployment.upkeep()
    assert texts(memory.recall("gate")) == ["The gate sticks"]


def test_over_capacity_the_lightest_go_and_a_dry_run_says_which(deployment, memory):
    memory.remember("rule", "constraint", importance=0)
    memory.remember("pin", pinned=True)
    for name, importance in {"heavy": 0.9, "light": 0.1, "middling": 0.5}.items():
        memory.remember(name, importance=importance)
    deployment.fold()

    dry = memory.set_policy(capacity=3, dry_run=True)
    assert [(one.node.text, one.reason) for one in dry.would_archive] == [
        ("light", "over_capacity"),
        ("middling", "over_capacity"),
    ]
    assert (memory.policy().capacity, deployment.upkeep()["archived"]) == (100_000, 0)

    memory.set_policy(capacity=1)
    deployment.upkeep()
    assert texts(memory.nodes()) == ["rule", "pin"]


def test_only_the_latest_bulky_observations_are_kept(deployment, memory):
    memory.set_policy(bulky_bytes=100, bulky_kept=2)
    pages = [memory.observe(f"page {number} " * 20, role="tool") for number in range(4)]
    small = memory.observe("small", role="tool")
    deployment.upkeep()

    assert [node.id for node in memory.nodes()] == [pages[2].id, pages[3].id, small.id]


def test_a_purged_node_has_no_content_in_postgres_and_gets_it_back_when_restored(deployment, memory):
    memory.set_policy(grace_days=0)
    memory.remember("ZX90", key="k")
    note = memory.remember("ZX91", key="k", tags=["gym"], ttl=0.001)
    other = memory.remember("AB12", ttl=0.001)
    deployment.upkeep()
    deployment.upkeep()
    assert traces(deployment, "ZX9") == {"archive", "kafka"}

    memory.restore(note.id)
    headers = {"Authorization": f"Bearer {deployment.token}"}
    httpx.post(f"{deployment.url}/v1/restore", json={"space": "alice", "id": other.id}, headers=headers)
    deployment.fold()
    assert [(hit.text, hit.tags) for hit in memory.recall("ZX91")] == [("ZX91", ["gym"])]
    deployment.upkeep()
    assert (memory.get(other.id).text, problems(deployment)) == ("AB12", [])


def test_a_purged_key_can_be_written_again(deployment, memory):
    memory.set_policy(grace_days=0)
    memory.remember("old", key="k", ttl=0.001)
    deployment.upkeep()
    assert deployment.upkeep()["purged"] == 1

    memory.remember("new", key="k")
    deployment.upkeep()

    assert (texts(memory.history(memory.get(key="k").id)), problems(deployment)) == (["", "new"], [])


def test_old_snapshots_and_versions_go_and_the_kept_ones_restore(deployment, memory):
    memory.set_policy(snapshots_kept=5, versions_kept=5)
    with memory.batch():
        for number in range(1000):
            step = memory.remember(f"step {number}", task="t", key="step")
            memory.snapshot("t")
    deployment.upkeep()

    assert sum(bool(node.text) for node in memory.history(step.id)) == 5
    for number, snapshot in zip(range(995, 1000), memory.snapshots("t"), strict=True):
        memory.rewind("t", snapshot.position)
        deployment.fold()
        assert memory.get(step.id).text == f"step {number}"
    assert problems(deployment) == []


def test_like_siblings_merge(deployment, memory):
    for text in ("Room 12 is booked.", "room 12 is booked", "Room 21 is booked", "Room -12 is booked"):
        memory.remember(text)
    deployment.upkeep()

    assert [(node.text, node.confirmations) for node in memory.nodes()] == [
        ("Room 12 is booked.", 1),
        ("Room 21 is booked", 0),
        ("Room -12 is booked", 0),
    ]


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        ("Ana has a locker.", "Ana has a locker.\nAlso: ZX91"),
        ("Locker ZX19.", "Locker ZX91 is hers\nA green bike"),
    ],
)
def test_an_llm_s_summary_is_completed_or_refused(deploy, endpoint, answer, summary):
    deployment = deploy(llm="small", llm_url=endpoint.url)
    endpoint.says, memory = answer, deployment.memory()
    for text in ("Locker ZX91 is hers", "A green bike"):
        memory.remember(text, path="a/b/c/d/e/f/g/h")
    deployment.upkeep()

    assert [(node.path, node.text) for node in memory.nodes()] == [("a/b/c/d/e/f", summary)]


@pytest.mark.parametrize(("status", "result"), [(None, "ok"), (500, "refused"), (503, "unavailable")])
def test_a_call_for_a_summary_is_counted_with_its_tokens(deploy, endpoint, status, result):
    deployment = deploy(llm="small", llm_url=endpoint.url)
    endpoint.misbehave = lambda _: status and (status, "")
    for text in ("Locker ZX91 is hers", "A green bike"):
        deployment.memory().remember(text, path="a/b/c/d/e/f/g/h")
    before = scrape(deployment.url)
    deployment.upkeep()

    grown = {name: value - before.get(name, 0) for name, value in scrape(deployment.url).items()}
    spent = sum(tokens for (tokens,) in deployment.sql("SELECT tokens FROM llm_spending"))
    assert (grown[f"treemem_llm_calls_total{{{result}}}"], bool(spent)) == (1, result == "ok")
    assert grown["treemem_llm_tokens_total"] == spent


def test_a_space_s_policy_lies_over_its_tenant_s_and_every_process_sees_both(deployment, memory):
    memory.set_policy("short_task", tenant_wide=True)
    memory.set_policy(capacity=7, depth=3)
    memory.set_policy(depth=None)

    elsewhere = Policies(deployment.runtime.reader, None)
    elsewhere.refresh()
    assert memory.policy() == elsewhere.current("default", "alice")
    assert (memory.policy().capacity, memory.policy().depth, memory.policy().grace_days) == (7, 6, 1)
    assert (memory.space("bob").policy().capacity, elsewhere.current("acme", "alice").capacity) == (
        2000,
        100_000,
    )
    with pytest.raises(Unauthorized):
        deployment.memory(token=deployment.tokens.issue("default", {"alice": ["write"]})).set_policy(
            tenant_wide=True
        )


def test_a_policy_s_coefficients_give_the_weights(deployment, memory):
    memory.set_policy(base=0.0, recency=0.0, relevance=1.0)
    memory.remember("note")
    deployment.fold()

    assert memory.nodes()[0].weight == 0.5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"capacty": 1}, "no setting 'capacty'"),
        ({"capacity": 0}, "capacity"),
        ({"base": 0.5}, "together"),
        ({"base": 1, "recency": 1, "relevance": 1}, "add up to 1"),
        ({"half_lives": {"rumour": 1}}, "no type 'rumour'"),
    ],
)
def test_a_bad_policy_is_refused(memory, settings, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.set_policy(**settings)


def test_many_purged_nodes_are_refilled_from_one_replay(deployment, monkeypatch):
    memory, replays, tree = deployment.memory(), [], SpaceLog.tree
    memory.set_policy(grace_days=0)
    notes = [memory.remember(f"note {number}") for number in range(6)]
    for some in (notes[:3], notes[3:]):
        for note in some:
            memory.forget(note.id)
        deployment.upkeep()
    deployment.produce(*(cloud_event("alice", "restored", id=note.id) for note in notes))
    deployment.fold()
    assert [node.text for node in memory.nodes()] == [""] * 6
    monkeypatch.setattr(SpaceLog, "tree", lambda *args: replays.append(1) or tree(*args))

    deployment.upkeep()

    assert ([node.text for node in memory.nodes()], replays) == ([f"note {n}" for n in range(6)], [1])
