import json
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from support.chats import assistant, drawn, step, texts, user
from support.deployment import scrape
from treemem import Conflict, InvalidInput, Unavailable
from treemem_core.projections.rebuild import rebuild
from treemem_workers.jobs.llm_extractor import GIVE_UP_AFTER


@pytest.fixture
def deployment(deploy, endpoint):
    endpoint.says = offers("The user plays oboe")
    return deploy(llm="small", llm_url=endpoint.url, llm_key="k3y")


def offers(text=None, **fields):
    return json.dumps({"facts": [{"text": text, "turns": [1], "confidence": 0.9} | fields] if text else []})


def asked(endpoint):
    return [json.loads(request["messages"][-1]["content"]) for request in endpoint.requests]


def completion(content, **choice):
    return 200, json.dumps({"choices": [{"message": {"content": content}, **choice}]})


def test_a_fact_comes_with_its_type_tags_entities_date_and_source(deployment, endpoint, memory):
    endpoint.says = offers(
        "Ana adopted a cat on 2022-03-09",
        turns=[1, 2],
        date="2022-03-09",
        tags=["pets"],
        entities=["Ana"],
        type="news",
    )
    memory.observe("Any news?", "chat", role="assistant", at="2022-03-10")
    turn = memory.observe("Got myself a cat yesterday!", "chat", speaker="Ana", at="2022-03-10")
    deployment.extract()

    (fact,) = drawn(memory)
    assert (fact.type, fact.source, fact.sources, fact.confidence) == ("fact", "user", [turn.id], 0.9)
    assert (fact.tags, fact.entities, fact.at) == (["pets"], ["Ana"], datetime(2022, 3, 9, tzinfo=UTC))
    assert [turn["text"] for turn in asked(endpoint)[0]["turns"]] == [
        "Any news?",
        "Got myself a cat on 2022-03-09!",
    ]
    (request,) = endpoint.requests
    assert (request["authorization"], request["response_format"]["type"]) == ("Bearer k3y", "json_schema")


def test_a_rebuild_without_the_llm_gives_the_same_digest_and_makes_no_call(deployment, endpoint, memory):
    memory.observe("Been at the oboe for years")
    deployment.extract()
    digest = memory.digest()

    del deployment.env["TREEMEM_LLM"], deployment.env["TREEMEM_LLM_URL"]
    deployment.treemem("rebuild")
    assert (memory.digest(), texts(drawn(memory))) == (digest, ["The user plays oboe"])

    rebuild(deployment.runtime)
    deployment.extract()
    assert (memory.digest(), len(endpoint.requests)) == (digest, 1)
    assert deployment.sql("SELECT tokens FROM llm_spending") == [(100,)]


def test_the_gate_spares_the_llm_small_talk_questions_prompts_tool_calls_and_repeats(
    deployment, endpoint, memory
):
    for _ in range(8):
        memory.observe("I play oboe")
    deployment.extract()
    assert [len(question["turns"]) for question in asked(endpoint)] == [1]

    memory.observe(memory.context("oboe").text)
    memory.observe("Be brief.", role="system")
    said = ["ok thanks!", "好的，谢谢", "What is the capital of Peru?", "I play oboe."]
    memory.observe_messages(
        [*map(user, said), assistant("Lima is the capital."), *step("look", "It is sunny")]
    )
    deployment.extract()

    assert len(endpoint.requests) == 1
    assert [node.confirmations for node in drawn(memory)] == [8]


def test_turns_go_in_batches_and_a_long_document_in_pieces(deployment, endpoint, memory):
    endpoint.says = offers()
    for number in range(25):
        memory.observe(f"ModelRegistry {number} holds paint")
    deployment.extract()
    memory.observe("The hall is long. " * 1000 + "The last door is red.")
    deployment.extract()

    sizes = [len(question["turns"]) for question in asked(endpoint)]
    assert (sizes[:2], set(sizes[2:])) == ([20, 5], {1})
    assert len(sizes) > 3
    assert asked(endpoint)[-1]["turns"][0]["text"].endswith("The last door is red.")


def test_it_is_shown_the_related_memories_and_may_supersede_one(deployment, endpoint, memory):
    with memory.batch():
        memory.remember("Commutes by ferry")
        for number in range(60):
            memory.remember(f"ModelRegistry {number} holds paint")
    endpoint.says = offers("Commutes by tram", replaces=[1, 99])
    memory.observe("No more ferry for me: the tram it is")
    deployment.extract()

    assert len(asked(endpoint)[0]["memories"]) < 30
    assert texts(memory.history(drawn(memory)[-1].id)) == ["Commutes by ferry", "Commutes by tram"]


def test_a_pending_fact_is_not_recalled_and_supersedes_nothing_until_it_is_approved(
    deployment, endpoint, memory
):
    old = memory.remember("Rent: 900")
    endpoint.says = offers("Rent: 1000", replaces=[1])
    memory.observe("The landlord wants a thousand now")
    deployment.extract()
    (pending,) = drawn(memory, "pending")
    assert texts(memory.recall("rent", type="fact")) == ["Rent: 900"]

    memory.approve(pending.id)
    refused = memory.approve(old.id)
    deployment.fold()

    assert texts(memory.recall("rent", type="fact")) == ["Rent: 1000"]
    assert texts(memory.history(pending.id))[0] == "Rent: 900"
    with pytest.raises(Conflict, match="only a pending or quarantined one"):
        refused.wait()


def trickle(_):
    return 200, (time.sleep(0.2) or " " for _ in range(100))


FAULTS = {
    "down": (lambda _: (503, "later"), "unavailable", "answered 503"),
    "wrong key": (lambda _: (401, "no"), "refused", "answered 401"),
    "crash": (lambda _: (500, "oops"), "refused", "answered 500"),
    "refuses every form": (lambda _: (400, "no"), "refused", "answered 400"),
    "silent": (lambda _: threading.Event().wait(3), "unavailable", "does not answer: ReadTimeout"),
    "trickles": (trickle, "unavailable", "does not answer: ReadTimeout"),
    "a web page": (lambda _: (200, "<html>"), "refused", "not as an OpenAI-compatible endpoint does"),
    "no choices": (
        lambda _: (200, '{"choices": []}'),
        "refused",
        "not as an OpenAI-compatible endpoint does",
    ),
    "no content": (lambda _: completion(None), "unusable", "no complete JSON"),
    "prose": (lambda _: completion("The user plays oboe."), "unusable", "no complete JSON"),
    "cut off": (lambda _: completion(offers("Plays")[:-2] + ', {"te'), "unusable", "no complete JSON"),
    "out of tokens": (lambda _: completion(offers("Plays"), finish_reason="length"), "unusable", "cut off"),
    "another shape": (
        lambda _: completion('{"facts": [{"fact": 1}]}'),
        "unusable",
        "not of the form asked for",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_shows_and_loses_nothing_and_the_facts_arrive_when_it_mends(deploy, endpoint, fault):
    deployment = deploy(llm="small", llm_url=endpoint.url, extract_llm_seconds=1)
    memory, (endpoint.misbehave, result, cause) = deployment.memory(), FAULTS[fault]
    counter = f"treemem_llm_calls_total{{{result}}}"
    before = scrape(deployment.url).get(counter, 0)
    memory.observe_messages([user("Been at the oboe for years"), *step("look")], task="t")
    deployment.extract()

    scraped = scrape(deployment.url)
    assert scraped[counter] > before
    assert (scraped["treemem_extract_holds"], scraped["treemem_queue_backlog{extract}"]) == (1, 3)
    with pytest.raises(Unavailable, match=cause):
        memory.settle(timeout=0.2)
    assert [node.type for node in drawn(memory)] == ["summary", "episode"]  # which need no LLM

    endpoint.misbehave, endpoint.says = lambda _: None, offers("The user plays oboe")
    until_extracted(deployment)
    assert texts(drawn(memory))[2:] == ["The user plays oboe"]
    assert scrape(deployment.url)["treemem_extract_holds"] == 0


def until_extracted(deployment):
    for _ in range(50):
        deployment.extract()
        if not deployment.sql("SELECT * FROM extract_queue"):
            return
    pytest.fail(f"extraction is still held back: {deployment.sql('SELECT cause FROM extract_holds')}")


def test_status_names_an_llm_that_is_not_there(deploy, endpoint):
    deployment = deploy(llm="small", llm_url=endpoint.url)
    endpoint.shutdown()
    endpoint.server_close()
    deployment.memory().observe("Been at the oboe for years")
    deployment.extract()

    problem = "problem: extraction of facts is held back: TREEMEM_LLM_URL does not answer: ConnectError"
    assert problem in deployment.treemem("status", status=1).stdout


@pytest.mark.parametrize(
    "wrapped",
    ["Sure! Here you go:\n```json\n{}\n```\nAnything {{else}}?", '<think>{{"facts": ["no"]}}</think>{} '],
)
def test_json_is_dug_out_of_prose(deployment, endpoint, memory, wrapped):
    endpoint.says = wrapped.format(offers("The user plays oboe \ud83d\0"))
    memory.observe("Been at the oboe for years")
    deployment.extract()

    assert texts(drawn(memory)) == ["The user plays oboe ?\0"]


def test_an_endpoint_without_structured_output_is_asked_more_plainly_from_then_on(
    deployment, endpoint, memory
):
    endpoint.misbehave = lambda request: "response_format" in request and (400, "unknown field")
    for text in ("Been at the oboe for years", "The oboe is my instrument"):
        memory.observe(text)
        deployment.extract()

    assert ["response_format" in request for request in endpoint.requests] == [True] * 3 + [False] * 2
    assert texts(drawn(memory)) == ["The user plays oboe"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_every_space_back(deployment, endpoint, memory, as_date):
    header = format_datetime(datetime.now(UTC) + timedelta(seconds=1800), usegmt=True) if as_date else "1800"
    endpoint.misbehave = lambda _: (429, "slow down", ("Retry-After", header))
    memory.observe("Remember that the gate sticks")
    deployment.extract(hurry=False)
    memory.space("bob").observe("Remember that the door sticks")
    deployment.extract(hurry=False)

    assert len(endpoint.requests) == 1
    assert deployment.sql("SELECT until > now() + interval '1000 s' FROM extract_holds") == [(True,)]


def test_the_back_off_doubles_up_to_a_limit(deployment, endpoint, memory):
    endpoint.misbehave = lambda _: (503, "later")
    memory.observe("Been at the oboe for years")
    waits = []
    for _ in range(7):
        deployment.extract()
        waits += deployment.sql("SELECT extract(epoch FROM until - now()) FROM extract_holds")[0]

    assert all(wait <= limit for wait, limit in zip(waits, [1, 2, 4, 8, 16, 30, 30], strict=True))
    assert waits[-1] > 16


def test_a_turn_that_the_llm_always_fails_on_goes_to_the_rules_and_frees_the_others(
    deployment, endpoint, memory
):
    endpoint.says = lambda text: (
        "I can't help with that" if "smoke" in text.partition('"turns"')[2] else offers()
    )
    for text in ("Been at the oboe for years", "I smoke", "The gate sticks"):
        memory.observe(text)
    until_extracted(deployment)

    assert texts(drawn(memory)) == ["I smoke"]
    assert asked(endpoint)[-1]["turns"][0]["text"] == "The gate sticks"


def test_an_llm_that_fails_on_everything_is_waited_for(deployment, endpoint, memory):
    endpoint.says = "beep"
    memory.observe("I smoke")
    for _ in range(GIVE_UP_AFTER + 2):
        deployment.extract()

    assert drawn(memory) == []


def test_a_tenant_that_has_spent_its_tokens_waits_for_the_next_day_and_another_does_not(deploy, endpoint):
    deployment = deploy(llm="small", llm_url=endpoint.url, extract_daily_tokens=100)
    endpoint.says = lambda question: offers(json.loads(question)["turns"][0]["text"])
    memory, other = deployment.memory(), deployment.memory(token=deployment.tokens.issue("acme"))
    for writer, text in ((memory, "The gate sticks"), (memory, "The door sticks"), (other, "The lid sticks")):
        writer.observe(text)
        deployment.extract()

    assert (texts(drawn(memory)), texts(drawn(other))) == (["The gate sticks"], ["The lid sticks"])
    with pytest.raises(Unavailable, match="today's 100 tokens are spent"):
        memory.settle(timeout=0.2)
    deployment.sql("UPDATE llm_spending SET day = day - 1")
    deployment.extract()
    assert texts(drawn(memory)) == ["The gate sticks", "The door sticks"]


def test_a_result_is_rejected_if_its_turn_was_forgotten_while_the_llm_read_it(deployment, endpoint, memory):
    turn = memory.observe("Been at the oboe for years")
    endpoint.says = lambda _: memory.forget(turn.id) and offers("The user plays oboe")
    deployment.extract()

    assert drawn(memory, None) == []
    assert [event.outcome for event in memory.events()] == ["applied", "applied", "rejected", "applied"]


def test_the_rules_can_extract_while_an_llm_is_set_for_rewriting(deploy, endpoint):
    deployment = deploy(llm="small", llm_url=endpoint.url, extract_by="rules")
    deployment.memory().observe("I play oboe")
    deployment.extract()

    assert (texts(drawn(deployment.memory())), endpoint.requests) == (["I play oboe"], [])
    with pytest.raises(InvalidInput, match="TREEMEM_LLM is not set"):
        deploy(extract_by="llm")
