"""`ask` answers from memory with the LLM, for which a local server stands in."""

import json
import re
import sys

import pytest

from support.local import ROOT, run
from treemem import InvalidInput, TreememError


@pytest.fixture
def deployment(deploy, endpoint):
    return deploy(llm="any", llm_url=endpoint.url, extract_by="rules")


@pytest.fixture
def memory(deployment):
    memory = deployment.memory()
    memory.remember("The office is in Leeds")
    memory.remember("The office opens at nine")
    deployment.fold()
    return memory


def cite(prompt, words):
    return re.search(rf"{words}.*(\[\w+\])", prompt)[1]


def test_an_answer_has_the_nodes_that_it_cites_and_no_invented_citation(memory, endpoint):
    endpoint.says = lambda prompt: f"In Leeds {cite(prompt, 'Leeds')} [abc123], floor [2]."

    answer = memory.ask("Where is the office?", 300)

    (node,) = answer.nodes
    assert (answer.text, answer.known) == (f"In Leeds [{node.id[:6]}], floor [2].", True)
    assert node.text == "The office is in Leeds"
    assert "was not shown" in answer.notices[-1]
    assert endpoint.requests[0]["messages"][1]["content"].endswith("# Question\nWhere is the office?")


def test_half_an_emoji_in_the_reply_or_a_budget_that_holds_nothing_is_no_failure(memory, endpoint):
    endpoint.says = "Leeds \ud83d"

    assert memory.ask("Where is the office?").text == "Leeds ?"
    assert "too small for any of the hits" in memory.ask("Where is the office?", 1).notices[-1]


def test_it_says_when_it_does_not_know_and_asks_no_llm_about_nothing(memory, endpoint):
    endpoint.says = "**UNKNOWN**"

    answers = [memory.ask("Who cleans the office?"), memory.ask("我的猫叫什么名字？")]

    assert [(answer.known, answer.nodes, answer.text[:4]) for answer in answers] == [
        (False, [], "I do"),
        (False, [], "我不知道"),
    ]
    assert len(endpoint.requests) == 1


def test_a_missing_or_failing_llm_is_an_error_that_names_the_setting(deploy, memory, endpoint):
    endpoint.misbehave = lambda _: (400, "{}")

    with pytest.raises(InvalidInput, match="set TREEMEM_LLM and TREEMEM_LLM_URL"):
        deploy().memory().ask("Where is the office?")
    with pytest.raises(TreememError, match="TREEMEM_LLM_URL answered"):
        memory.ask("Where is the office?")
    with pytest.raises(InvalidInput, match="is empty"):
        memory.ask(" ")


def test_the_harness_scores_answers_by_words_and_by_a_judge(deployment, endpoint, tmp_path):
    def says(prompt):
        if "Reference: " in prompt:
            return "CORRECT" if "Answer: Lisbon" in prompt else "WRONG"
        return "UNKNOWN" if "hate" in prompt else f"Lisbon {cite(prompt, 'Lisbon')}"

    endpoint.says = says
    sample = {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [{"dia_id": "D1:1", "speaker": "Ben", "text": "I flew to Lisbon"}],
        "qa": [
            {"question": "Where did Ben fly?", "answer": "Lisbon, Portugal", "category": 4},
            {"question": "Why does Ben hate Lisbon?", "category": 5},
        ],
    }
    (data := tmp_path / "locomo.json").write_text(json.dumps([sample]))
    env = {"TREEMEM_URL": deployment.keep_folding(extracting=True).url, "TREEMEM_TOKEN": deployment.token}

    done = run(
        [sys.executable, ROOT / "bench/answers.py", data, "--judge", "j", "--judge-url", endpoint.url], env
    )

    assert done.stdout.splitlines() == [
        "single-hop    F1 0.667  judged 1.000  over 1 questions",
        "all           F1 0.667  judged 1.000  over 1 questions",
        "unanswerable  abstained 1.000  over 1 questions",
    ]
