import pytest

from support.chats import drawn, step, texts, user
from support.deployment import cloud_event, scrape
from support.traces import problems, traces
from treemem import Conflict, Unauthorized
from treemem_core.projections.rebuild import rebuild
from treemem_workers.jobs.embed import embed

DEEP = "a/b/c/d/e/f/g"


def test_erasing_all_leaves_nothing_of_a_space_and_all_of_the_next(deployment, memory):
    other = memory.space("bob")
    with memory.batch():
        first = memory.remember("ZX91 again", idempotency_key="once", task="ZX91-task")
        for number in range(250):
            memory.remember(f"ZX91 note {number}")
            other.remember(f"note {number}")
    deployment.upkeep()
    digest = other.digest()

    memory.erase_all(idempotency_key="wipe")
    deployment.fold()
    assert memory.nodes(None) == memory.nodes(None, as_of=first.position) == memory.tasks() == []
    retry = memory.remember("ZX91 again", idempotency_key="once")
    memory.remember("afresh")
    memory.erase_all(idempotency_key="wipe")
    deployment.upkeep()

    assert traces(deployment, "ZX91") == set()
    with pytest.raises(Conflict, match="erased since"):
        retry.wait()
    assert problems(deployment) == []
    rebuild(deployment.runtime)
    assert (texts(memory.nodes()), other.digest()) == (["afresh"], digest)


def test_erasing_all_frees_a_parked_space(deployment, memory):
    deployment.produce(cloud_event("alice", version=99, content={"text": "ZX91"}))
    deployment.fold()

    memory.erase_all()
    deployment.upkeep()

    assert (memory.nodes(), traces(deployment, "ZX91")) == ([], set())


def test_an_erased_fact_leaves_its_summary_and_every_copy_and_the_other_fact_lives(deploy, endpoint):
    deployment = deploy(embedder="openai:bag-16", embedder_url=endpoint.url)
    memory = deployment.memory()
    memory.set_policy(grace_days=0)
    secret = memory.remember("Ana's locker is ZX91", path=DEEP)
    other = memory.remember("Ben's bike is green", path=DEEP)
    in_task = memory.remember("The locker is ZX91", task="gym", key="locker")
    memory.remember("The locker is still ZX91", task="gym", key="locker")
    before = memory.fork("gym", "pool").position
    for _ in range(3):  # summarised, then in the log's archive, then purged
        deployment.upkeep()
        deployment.settle()
    assert "ZX91" in memory.nodes(type="summary")[0].text

    memory.erase(secret.id)
    memory.erase(in_task.id)
    deployment.fold()
    assert "ZX91" not in repr(
        [memory.nodes(None), memory.nodes(None, as_of=before), memory.history(in_task.id)]
    )
    assert [erasure.done for erasure in memory.erasures()] == [False, False]
    assert scrape(deployment.url)["treemem_pending_erasures"] == 1
    memory.rewind("gym", before)
    memory.fork("gym", "sauna", before)
    restored = memory.restore(secret.id)
    deployment.upkeep()

    assert traces(deployment, "ZX91") == set()
    assert [(node.id, node.text) for node in memory.nodes()] == [(other.id, "Ben's bike is green")]
    assert deployment.sql("SELECT count(*) FROM vectors")[0][0] <= 1
    assert [erasure.done for erasure in memory.erasures()] == [True, True]
    with pytest.raises(Conflict, match="erased"):
        restored.wait()
    assert problems(deployment) == []


def test_a_fact_takes_its_turn_and_leaves_the_turn_s_other_facts(deployment, memory):
    memory.observe_messages([user("My locker is ZX91. I like tea."), *step("open")], task="gym")
    memory.finish("gym")
    deployment.extract()

    memory.erase(memory.nodes(type="fact")[0].id)
    deployment.upkeep()

    assert traces(deployment, "ZX91") == set()
    assert sorted(texts(drawn(memory))) == ["Done: open() → ok", "I like tea", "open. Done → ok."]


def test_a_turn_takes_all_that_was_drawn_from_it(deployment, memory):
    turn = memory.observe("My locker is ZX91. I like tea.")
    deployment.extract()

    memory.erase(turn.id)
    deployment.fold()

    assert [(node.status, node.text) for node in memory.nodes(None)] == [("erased", "")] * 3


def test_a_late_retry_and_an_extraction_in_flight_do_not_bring_the_text_back(deploy, endpoint):
    deployment = deploy(llm="small", llm_url=endpoint.url)
    memory = deployment.memory()
    turn = memory.observe("Locker ZX91 is mine", idempotency_key="once")

    def erased_meanwhile(_):
        memory.erase(turn.id)
        return '{"facts": [{"text": "Has locker ZX91", "turns": [1], "confidence": 1}]}'

    endpoint.says = erased_meanwhile
    deployment.upkeep()
    assert traces(deployment, "ZX91") == set()

    memory.observe("Locker ZX91 is mine", idempotency_key="once")
    deployment.upkeep()
    assert traces(deployment, "ZX91") == set()


def test_a_fork_in_flight_is_rejected_when_its_source_is_erased(deployment, memory, monkeypatch):
    secret = memory.remember("Locker ZX91", task="gym", key="locker")
    memory.remember("No locker", task="gym", key="locker")
    append = deployment.runtime.writer.append
    monkeypatch.setattr(
        deployment.runtime.writer, "append", lambda sent: memory.erase(secret.id) and append(sent)
    )
    fork = memory.fork("gym", "pool", secret.position)
    monkeypatch.setattr(deployment.runtime.writer, "append", append)
    deployment.upkeep()

    assert traces(deployment, "ZX91") == set()
    with pytest.raises(Conflict):
        fork.wait()


def test_a_slow_embedder_keeps_no_vector_of_what_was_erased_meanwhile(deploy, endpoint):
    deployment = deploy(embedder="openai:bag-16", embedder_url=endpoint.url)
    memory = deployment.memory()
    secret = memory.remember("Locker ZX91")
    deployment.fold()

    def erase_meanwhile(request):
        if "Locker ZX91" in request["input"]:
            memory.erase(secret.id)
            deployment.fold()

    endpoint.misbehave = erase_meanwhile
    embed(deployment.runtime)

    assert deployment.sql("SELECT * FROM vectors") == []


def test_a_key_that_was_erased_can_be_written_again(deployment, memory):
    memory.erase(memory.remember("ZX91", key="locker").id)
    memory.remember("AB12", key="locker", at="2020-01-01")
    deployment.upkeep()

    assert (memory.get(key="locker").text, traces(deployment, "ZX91"), problems(deployment)) == (
        "AB12",
        set(),
        [],
    )


def test_erasing_needs_its_own_scope(deployment):
    writer = deployment.memory(token=deployment.tokens.issue("default"))

    for erase in (writer.erase_all, lambda: writer.erase("0" * 24)):
        with pytest.raises(Unauthorized, match="may not erase"):
            erase()


def test_the_shell_shows_what_it_would_erase_and_does_so_only_when_told(deployment, memory):
    deployment.keep_folding()
    deployment.env |= {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    memory.observe("The locker is ZX91", "chat", extract=False)
    memory.observe("Lovely weather", "chat", role="assistant", extract=False)
    memory.remember("Old news", tags=["stale"])

    shown = deployment.treemem("erase", "--space", "alice", "--about", "locker", status=1).stdout
    assert ("ZX91" in shown, "weather" in shown, len(memory.nodes())) == (True, False, 3)

    deployment.treemem("erase", "--space", "alice", "--about", "locker", "--yes")
    deployment.treemem("forget", "--space", "alice", "--tag", "stale", "--yes")
    assert "erasures of 1 space" in deployment.treemem("upkeep", "--now").stdout
    assert (texts(memory.nodes()), traces(deployment, "ZX91")) == (["Lovely weather"], set())


def test_a_copy_whose_key_was_written_again_is_erased_with_its_original(deployment, memory):
    secret = memory.remember("ZX91", task="gym", key="locker")
    memory.fork("gym", "pool")
    memory.remember("AB12", task="pool", key="locker")

    memory.erase(secret.id)
    deployment.upkeep()

    assert (traces(deployment, "ZX91"), problems(deployment)) == (set(), [])


def test_a_summary_s_purged_inputs_get_their_text_back_before_they_are_summarised_again(deployment, memory):
    memory.set_policy(grace_days=0)
    secret, *_ = [memory.remember(text, path=DEEP) for text in ("ZX91", "A green bike", "A red door")]
    deployment.upkeep()
    assert deployment.upkeep()["purged"] == 3

    memory.erase(secret.id)
    deployment.upkeep()
    assert texts(memory.nodes()) == ["A green bike", "A red door"]
    deployment.upkeep()
    assert texts(memory.nodes()) == ["A green bike\nA red door"]


def test_the_shell_matches_past_versions_and_says_what_it_could_not_search(deployment, memory):
    deployment.env |= {"TREEMEM_URL": deployment.url, "TREEMEM_TOKEN": deployment.token}
    memory.set_policy(grace_days=0)
    memory.forget(memory.remember("purged ZX91").id)
    memory.remember("was ZX91", key="k")
    rewritten = memory.remember("is AB12", key="k")
    deployment.upkeep()

    shown = deployment.treemem("erase", "--space", "alice", "--about", "ZX91", status=1).stdout

    assert rewritten.id in shown
    assert "Not searched: 1 purged node" in shown
