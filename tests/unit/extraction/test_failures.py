"""A node on which extraction raises is logged, counted and passed over, and the rest of its batch goes on."""

import json

import pytest
from prometheus_client import REGISTRY

from support.chats import drawn, step, texts, user
from support.in_memory import InMemorySpace
from treemem import Unavailable
from treemem_core.consolidation import comparing
from treemem_core.extraction import (
    by_llm,
    by_rules,
    calls,
    compaction,
    facts,
    llm_question,
    progress,
    reconciling,
)
from treemem_core.extraction.lessons import runs
from treemem_core.extraction.llm_prompt import LlmFact
from treemem_core.logs import JsonFormatter


def failures_counted():
    return REGISTRY.get_sample_value("treemem_extract_failures_total")


@pytest.fixture
def plant(monkeypatch):
    """Makes a function raise, quoting its arguments, whenever they mention an oboe."""

    def plant(owner, name, error=KeyError):
        original = getattr(owner, name)

        def planted(*arguments):
            if "oboe" in repr(arguments):
                raise error(repr(arguments))
            return original(*arguments)

        monkeypatch.setattr(owner, name, planted)

    return plant


@pytest.fixture
def skipped(caplog):
    """Returns the ids of the nodes passed over, once it has checked their log lines and their count."""
    before = failures_counted()

    def skipped():
        lines = [JsonFormatter("worker").format(record) for record in caplog.records]
        assert "oboe" not in "".join(lines)
        assert failures_counted() - before == len(lines)
        logged = [json.loads(line) for line in lines]
        assert all((line["space"], line["error"]) == ("alice", "KeyError") for line in logged)
        return [line["node"] for line in logged]

    return skipped


@pytest.mark.parametrize(
    ("owner", "name"), [(by_rules, "entities"), (facts, "is_injection"), (reconciling, "node_speaker")]
)
def test_the_turns_around_an_odd_one_give_their_facts(memory, plant, skipped, owner, name):
    plant(owner, name)
    _, odd, _ = [memory.observe(text) for text in ("I like tea", "I play oboe", "I speak French")]

    memory.extract()

    assert texts(drawn(memory)) == ["I like tea", "I speak French"]
    assert skipped() == [odd.id]


def test_an_odd_memory_blocks_neither_its_own_batch_nor_a_later_one_of_its_topic(memory, plant, skipped):
    plant(facts, "assertion_in")
    odd = memory.remember("I like oboe music")
    memory.extract()

    memory.observe("I like tea")

    memory.extract()

    assert texts(drawn(memory)) == ["I like oboe music", "I like tea"]
    assert skipped() == [odd.id, odd.id]


@pytest.mark.parametrize("name", ["may_state_a_fact", "_duplicate_key", "passages", "clip"])
def test_the_llm_reads_the_turns_around_an_odd_one(plant, skipped, name):
    class Echo:
        def extract(self, reader, turns):
            return by_llm.facts_by_llm(self.ask, reader, turns, by_llm.may_state_a_fact)

        def ask(self, question):
            return [
                LlmFact(text=t["text"], turns=[t["n"]], confidence=1) for t in json.loads(question)["turns"]
            ]

    plant(llm_question if name == "passages" else by_llm, name)
    memory = InMemorySpace(Echo())
    _, odd = [memory.observe(text) for text in ("The gate sticks", "The oboe squeaks")]

    memory.extract()

    assert texts(drawn(memory)) == ["The gate sticks"]
    assert skipped() == [odd.id]


def test_a_summary_has_the_steps_around_an_odd_result(memory, plant, skipped):
    plant(calls, "failed")
    messages = [user("Order reeds"), *step("search", "oboe reeds"), *step("pay", "paid")]
    turns = memory.observe_messages(messages, "chat", "shop")

    memory.extract()

    (summary,), (episode,) = memory.nodes(type="summary"), memory.nodes(type="episode")
    assert episode.text == "Order reeds: search, pay. Done → paid."
    assert summary.text == "Goal: Order reeds\nNo result yet: search()\nDone: pay() → paid"
    assert skipped() == [turns[2].id] * 2  # once for the episodes, and once for the summary


def test_a_summary_that_cannot_be_written_again_does_not_keep_a_forgotten_turn(memory, plant, skipped):
    secret, *_ = memory.observe_messages([user("My code: ZX91"), *step("search", "oboe")], "chat", "shop")
    memory.extract()
    (summary,) = memory.nodes(type="summary")
    plant(progress, "render_progress")

    memory.forget(secret.id)

    memory.extract()

    assert texts(memory.nodes(type="episode")) == ["search. Done → oboe."]
    assert skipped() == [summary.id]


def test_one_odd_task_costs_no_other_its_experience(memory, plant, skipped):
    plant(runs, "is_chinese")
    for task, goal in (("odd", "Tune the oboe"), ("plain", "Water the plants")):
        memory.observe_messages([user(goal), *step(f"do_{task}")], task, task)
        memory.finish(task)

    memory.extract()

    assert texts(memory.nodes(type="experience")) == [
        "Worked for: Water the plants\nSteps that worked: do_plain"
    ]
    assert [memory.tree.tasks[id].name for id in skipped()] == ["odd"]


def test_upkeep_merges_and_summarises_around_an_odd_memory(memory, plant, skipped):
    plant(compaction, "with_absolute_dates")
    plant(comparing, "plain_words")
    odd, _ = [memory.remember(text, path="a/b/c/d/e/f/g") for text in ("An oboe", "A reed")]
    alone = memory.remember("Another oboe")
    for text in ("Room 12 is booked", "room 12 is booked"):
        memory.remember(text)

    memory.upkeep()

    assert texts(memory.nodes()) == ["An oboe", "A reed", "Another oboe", "Room 12 is booked"]
    assert skipped() == [odd.id, alone.id, odd.id]


def test_an_outage_is_blamed_on_no_turn(memory, plant, skipped, monkeypatch):
    plant(by_rules, "entities", Unavailable)
    memory.observe("I play oboe")
    with pytest.raises(Unavailable):
        memory.extract()

    monkeypatch.undo()

    memory.extract()

    assert (texts(drawn(memory)), skipped()) == (["I play oboe"], [])
