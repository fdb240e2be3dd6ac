from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from support.chats import drawn, texts
from treemem import Conflict


def test_what_eight_agents_say_at_once_is_one_memory_that_each_strengthens(connect):
    agents = [connect(agent=f"agent-{number}") for number in range(8)]

    def tell(agent):
        receipt = agent.observe("I play oboe", session=f"chat-{id(agent)}")
        agent.settle()
        return receipt.id

    with ThreadPoolExecutor(8) as pool:
        turns = list(pool.map(tell, agents))
    once = agents[0].observe("I play chess")
    agents[0].settle()

    oboe, chess = drawn(agents[0])
    assert (oboe.text, oboe.confirmations, sorted(oboe.sources)) == ("I play oboe", 7, sorted(turns))
    assert oboe.weight > chess.weight
    assert agents[0].get(turns[0]).derived == [oboe.id]
    assert chess.sources == [once.id]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("earlier", "later"), [("I like olives", "I don't like olives any more"), ("我喜欢喝咖啡", "我戒咖啡了")]
)
def test_a_reversal_is_current_and_has_the_earlier_memory_in_its_history(
    deployment, memory, earlier, later, together
):
    memory.observe(earlier)
    if not together:
        deployment.extract()
    memory.observe(later)
    deployment.extract()

    (current,) = drawn(memory)
    assert [(node.text, node.status) for node in memory.history(current.id)] == [
        (earlier, "superseded"),
        (later, "active"),
    ]
    assert texts(memory.recall(earlier)) == [later, earlier]


HOMES = {"2025-01-10": "I live in Oslo", "2025-06-10": "I moved to Lima", "2025-09-10": "I now live in Rome"}


@pytest.mark.parametrize("write", ["observe", "remember"])
def test_what_was_said_last_is_current_in_whatever_order_it_arrives(deployment, memory, write):
    for number, order in enumerate([*permutations(HOMES)] * 2):
        space = memory.space(f"order-{number}")
        for day in order:
            getattr(space, write)(HOMES[day], at=day)
            if number % 2:
                deployment.extract()
        deployment.extract()

        (current,) = drawn(space)
        assert texts(space.history(current.id)) == list(HOMES.values())
        assert space.recall("where do I live")[0].text == "I now live in Rome"
        assert texts(space.recall("where do I live", valid_at="2025-03-01")) == ["I live in Oslo"]
        assert texts(space.recall("Oslo, Lima or Rome", valid_at="2025-07-01")) == ["I moved to Lima"]
        assert space.recall("where do I live", valid_at="2024-01-01") == []


def test_valid_at_finds_the_version_that_a_key_had_then(deployment, memory):
    memory.remember("Home: Lima", key="home", at="2025-06-10")
    deployment.fold()
    assert memory.recall("home", valid_at="2025-03-01") == []
    memory.remember("Home: Oslo", key="home", at="2025-01-10")
    deployment.fold()

    (then,) = memory.recall("home", valid_at="2025-03-01")
    assert (then.text, then.status) == ("Home: Oslo", "superseded")
    assert (
        texts(memory.recall("home", valid_at="2025-07-01")) == texts(memory.recall("home")) == ["Home: Lima"]
    )


def test_the_newer_turn_outranks_the_outdated_one_without_sharing_a_word_with_the_query(deployment, memory):
    old = memory.observe("By the way, I live in Oslo.", at="2025-01-10")
    new = memory.observe("Guess what, I moved to Lima!", at="2025-06-10")
    deployment.extract()

    hits = memory.recall("where do I live", type="observation")
    assert [(hit.id, hit.valid_until) for hit in hits] == [(new.id, None), (old.id, hits[0].at)]


@pytest.mark.parametrize("task", [None, "trip"])
@pytest.mark.parametrize(
    ("first", "correction", "mark"),
    [
        ("Budget is 500", "Correction: the budget is 800", "(outdated)"),
        ("My budget is $500.", "Actually, make that 800.", "(outdated)"),
        ("预算是500元", "不对，是800", "（已过时）"),
    ],
)
def test_context_has_a_corrected_value_only_where_it_is_marked_outdated(
    deployment, memory, first, correction, mark, task
):
    for text in (first, correction):
        memory.observe(text, "chat", task=task)
        deployment.extract()

    sheets = [
        memory.context(first, session="chat", task=task).text,
        *([memory.resume(task).text] if task else []),
    ]
    for sheet in sheets:
        lines = [line.partition(" [")[0] for line in sheet.splitlines()]
        assert "800" in lines[lines.index("## 约束" if "算" in first else "## Constraints") + 1]
        assert [mark in line for line in lines if "500" in line] == [True]


def test_the_id_of_a_merged_duplicate_leads_to_the_memory_that_was_kept(deployment, memory):
    first, second = memory.remember("I like tea"), memory.remember("I like tea")
    deployment.extract()
    refused = memory.update(second.id, "I like mate")
    memory.forget(second.id)
    deployment.extract()

    assert drawn(memory) == []
    with pytest.raises(Conflict, match=f"merged into {first.id}"):
        refused.wait()
