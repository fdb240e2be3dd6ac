"""What the LLM is told: a policy's instructions, and no more than its context holds."""

import json

import pytest

from treemem import Unavailable
from treemem_core.languages.tokens import count_tokens

NO_FACTS = '{"facts": []}'


def test_a_policy_s_instructions_reach_the_prompt_of_its_space_only(deploy, endpoint):
    deployment = deploy(llm="small", llm_url=endpoint.url, llm_extra_body='{"enable_thinking": false}')
    endpoint.says, memory = NO_FACTS, deployment.memory()
    memory.set_policy(extract_instructions="Keep only {music}.")
    for space in (memory, memory.space("bob")):
        space.observe("Been at the oboe for years")
        deployment.extract()

    assert ["Keep only {music}." in r["messages"][0]["content"] for r in endpoint.requests] == [True, False]
    assert [request["enable_thinking"] for request in endpoint.requests] == [False, False]


def test_instructions_that_fill_the_context_hold_the_turns_back_and_say_so(deploy, endpoint):
    deployment = deploy(llm="small", llm_url=endpoint.url)
    endpoint.says, memory = NO_FACTS, deployment.memory()
    memory.set_policy(extract_instructions="只记音乐" * 500)
    memory.observe("Been at the oboe for years")
    deployment.extract()
    with pytest.raises(Unavailable, match="shorten them, or raise TREEMEM_LLM_CONTEXT_TOKENS"):
        memory.settle(timeout=0.2)

    memory.set_policy(extract_instructions="只记音乐")
    deployment.extract()

    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(("variables", "context"), [({}, 4096), ({"llm_context_tokens": 2048}, 2048)])
def test_every_prompt_and_its_answer_fit_the_context_and_no_text_is_left_out(
    deploy, endpoint, variables, context
):
    deployment = deploy(llm="small", llm_url=endpoint.url, **variables)
    endpoint.says, memory = NO_FACTS, deployment.memory()
    said = [f'第{number}间屋子里放着"油漆"和刷子。\n' * 12 for number in range(12)]
    with memory.batch():
        for number in range(30):
            memory.remember(f"Shelf {number} holds paint and brushes. " * 8)
        for text in said:
            memory.observe(text)
    deployment.extract()

    for request in endpoint.requests:
        prompt = sum(count_tokens(message["content"]) for message in request["messages"])
        assert context / 6 < request["max_tokens"] < context - prompt
    questions = [json.loads(request["messages"][1]["content"]) for request in endpoint.requests]
    assert "".join(turn["text"] for question in questions for turn in question["turns"]) == "".join(said)
    assert all(question["memories"] for question in questions)


@pytest.mark.parametrize(
    ("content", "finish_reason", "is_used"),
    [
        ("<think>Keep it short.</think>She has a bike.", "stop", True),
        ("<think>She has a bike.", "stop", False),
        ("She has a bike.", "length", False),
    ],
)
def test_a_summary_holds_no_reasoning_and_is_not_used_if_cut_off(
    deploy, endpoint, content, finish_reason, is_used
):
    deployment = deploy(llm="small", llm_url=endpoint.url)
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    endpoint.misbehave, memory = lambda _: (200, json.dumps({"choices": [choice]})), deployment.memory()
    for text in ("A red helmet", "A green bike"):
        memory.remember(text, path="a/b/c/d/e/f/g/h")
    deployment.upkeep()

    assert [node.text for node in memory.nodes()] == [
        "She has a bike." if is_used else "A red helmet\nA green bike"
    ]
    assert endpoint.requests[0]["max_tokens"] == 1000
