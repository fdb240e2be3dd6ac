"""A second LLM must confirm an important fact before it is let in."""

import json

import pytest

from support.chats import drawn, texts
from support.endpoint import Endpoint
from treemem import Unavailable
from treemem_workers.jobs.llm_extractor import GIVE_UP_AFTER


@pytest.fixture
def verifier():
    with Endpoint() as server:
        server.says = confirms()
        yield server


@pytest.fixture
def deployment(deploy, endpoint, verifier):
    second = {"verifier": "large", "verifier_url": verifier.url, "verifier_key": "second"}
    return deploy(llm="small", llm_url=endpoint.url, llm_key="first", **second)


def offers(*facts):
    return json.dumps({"facts": [{"turns": [1], "confidence": 0.9} | fact for fact in facts]})


def confirms(*texts):
    def says(question):
        facts = json.loads(question)["facts"]
        return json.dumps(
            {"verdicts": [{"n": fact["n"], "confirmed": fact["text"] in texts} for fact in facts]}
        )

    return says


def test_only_important_facts_are_checked_and_the_unconfirmed_are_pending(
    deployment, endpoint, verifier, memory
):
    memory.remember("Commutes by ferry")
    memory.remember("I live in Oslo")
    endpoint.says = offers(
        {"text": "Owns a kettle", "importance": 0.7},
        {"text": "Has asthma", "importance": 0.8},
        {"text": "Has gout", "importance": 1},
        {"text": "Never book mornings", "type": "constraint"},
        {"text": "Commutes by tram", "replaces": [1, 2]},
        {"text": "I live in Lima"},
    )
    verifier.says = confirms("Has asthma")
    memory.observe("Plenty of news on my side")
    deployment.extract()

    assert texts(drawn(memory)) == ["Commutes by ferry", "I live in Oslo", "Owns a kettle", "Has asthma"]
    assert texts(drawn(memory, "pending")) == [
        "Has gout",
        "Never book mornings",
        "Commutes by tram",
        "I live in Lima",
    ]
    (request,) = verifier.requests
    question = json.loads(request["messages"][1]["content"])
    assert (request["model"], request["authorization"]) == ("large", "Bearer second")
    assert question["turns"][0]["text"] == "Plenty of news on my side"
    assert question["facts"][-1]["replaces"] == ["I live in Oslo"]
    assert deployment.sql("SELECT tokens FROM llm_spending") == [(200,)]


@pytest.mark.parametrize(
    ("answer", "cause"), [((503, ""), "503"), ((401, ""), "401"), (None, "no complete JSON")]
)
def test_while_it_fails_the_turns_wait_and_the_first_llm_is_not_paid_again(
    deployment, endpoint, verifier, memory, answer, cause
):
    endpoint.says = offers({"text": "Has asthma", "importance": 1})
    verifier.says, verifier.misbehave = "Yes.", lambda _: answer
    memory.observe("Asthma has been with me for years")
    for _ in range(GIVE_UP_AFTER + 2):
        deployment.extract()

    assert (drawn(memory, None), len(endpoint.requests)) == ([], 1)
    with pytest.raises(Unavailable, match=f"the verifier cannot confirm facts: .*{cause}"):
        memory.settle(timeout=0.2)

    verifier.says, verifier.misbehave = confirms("Has asthma"), lambda _: None
    deployment.extract()
    assert texts(drawn(memory)) == ["Has asthma"]


def test_an_important_fact_that_the_fallback_finds_is_pending(deployment, endpoint, memory):
    endpoint.says = lambda question: "I can't help with that" if "allergic" in question else offers()
    memory.observe("I'm allergic to nuts")
    for _ in range(GIVE_UP_AFTER + 1):
        deployment.extract()

    assert [(node.text, node.status) for node in drawn(memory, None)] == [("I'm allergic to nuts", "pending")]
