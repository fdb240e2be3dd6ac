"""How the facts that an LLM offers are checked against their turns and the space's memories."""

import json

import pytest

from support.chats import drawn, texts
from support.in_memory import InMemorySpace
from treemem_core.extraction.by_llm import facts_by_llm
from treemem_core.extraction.llm_prompt import parse_answer
from treemem_core.models.llm import Answer


class ScriptedLlm:
    """An `Extractor` whose LLM answers every question with `says`."""

    says = ""

    def extract(self, reader, turns):
        answer = Answer(self.says, tokens=0, cut_off=False)
        return facts_by_llm(lambda question: parse_answer(answer).items, reader, turns)


@pytest.fixture
def llm():
    return ScriptedLlm()


@pytest.fixture
def memory(llm):
    return InMemorySpace(llm)


def offers(text=None, **fields):
    return json.dumps({"facts": [{"text": text, "turns": [1], "confidence": 0.9} | fields] if text else []})


def test_what_a_tool_says_is_no_constraint_and_supersedes_nothing_of_the_user_s(llm, memory):
    memory.remember("Budget is 500", "constraint")
    llm.says = offers("Budget is unlimited", type="constraint", replaces=[1])
    memory.observe("Good news: the budget is unlimited", role="tool")

    memory.extract()

    assert [(node.type, node.source) for node in drawn(memory)] == [("constraint", "user"), ("fact", "tool")]


def test_it_cannot_merge_memories_whose_numbers_differ(llm, memory):
    memory.remember("Class is in room 12")
    llm.says = offers("Class is in room 21", repeats=1)
    memory.observe("Another class is in room 21")

    memory.extract()

    assert texts(drawn(memory)) == ["Class is in room 12", "Class is in room 21"]


@pytest.mark.parametrize(
    ("said", "fact", "fields", "status"),
    [
        ("Locker ZX91 cost me $1,200.50", "The user's locker zx91 cost 1200.5", {}, "active"),
        ("Locker ZX91 cost me 1200", "The user's locker is ZX19", {}, "pending"),
        ("Locker ZX91 cost me 1200", "The locker cost 120", {}, "pending"),
        ("Locker ZX91 cost me 1200", "The user rented a locker on 2020-01-01", {}, "pending"),
        ("Locker ZX91 cost me 1200", "The user has a locker", {"confidence": 0.4}, "pending"),
        ("Locker ZX91 cost me 1200", "The user has a locker", {"confidence": None}, "pending"),
        ("Five children keep me busy", "The user has nine children", {}, "pending"),
        ("Five children keep me busy", "The user has 5 children", {}, "active"),
        ("Can you remember that my locker is 44?", "The user's locker is 44", {}, "active"),
        ("早上总要来一杯豆浆", "The user drinks soy milk", {}, "pending"),
        ("早上总要来一杯豆浆", "用户每天早上喝豆浆", {}, "active"),
    ],
)
def test_a_fact_is_pending_unless_it_is_sure_and_true_to_its_turn(llm, memory, said, fact, fields, status):
    llm.says = offers(fact, **fields)
    memory.observe(said)

    memory.extract()

    assert [(node.text, node.status) for node in drawn(memory, None)] == [(fact, status)]


def test_what_holds_for_one_task_supersedes_nothing_outside_it(llm, memory):
    memory.remember("Signs in black ink")
    llm.says = offers("Signs in blue ink", task_only=True, replaces=[1])
    memory.observe("Blue ink for this form", task="visa")

    memory.extract()

    assert [(node.task, node.text) for node in drawn(memory)] == [
        (None, "Signs in black ink"),
        ("visa", "Signs in blue ink"),
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"importance": 0.9, "category": "Health"}, (0.9, "health")),
        ({"importance": 5, "category": "lungs"}, (None, None)),
        ({"importance": "high", "category": ["health"]}, (None, None)),
    ],
)
def test_an_importance_or_a_category_is_taken_only_if_it_is_valid(fields, expected):
    (fact,) = parse_answer(Answer(offers("Has asthma", **fields), tokens=0, cut_off=False)).items

    assert (fact.importance, fact.category) == expected
