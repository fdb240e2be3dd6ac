"""Which facts the rules extract from turns, and what becomes of them when a turn changes."""

from datetime import UTC, datetime
from pathlib import Path

import facts
from support.chats import drawn, texts
from support.in_memory import InMemorySpace
from treemem_core.extraction.topic_index import affects_other_values
from treemem_core.languages import rules
from treemem_core.languages.assertions import relation

STORIES = facts.load(Path(__file__).with_name("stories.jsonl"))


def test_a_new_text_under_a_key_retires_the_facts_that_it_no_longer_bears_out(memory):
    memory.observe("I like tea. I play oboe. I speak French.", key="about")
    memory.observe("I speak French")
    memory.extract()
    tea = drawn(memory)[0]

    memory.observe("I like tea. I play chess.", key="about")
    assert texts(drawn(memory)) == ["I speak French"]

    memory.extract()

    assert texts(drawn(memory)) == ["I like tea", "I speak French", "I play chess"]
    assert drawn(memory)[0].id == tea.id
    assert texts(drawn(memory, "superseded")) == ["I play oboe"]


def test_forgetting_a_turn_forgets_its_facts_until_it_is_restored(memory):
    turn = memory.observe("I like tea. I play oboe. I speak French.")
    memory.observe("I speak French")
    memory.extract()
    memory.forget(drawn(memory)[1].id)

    memory.forget(turn.id)
    memory.extract()
    assert texts(drawn(memory)) == ["I speak French"]

    memory.restore(turn.id)
    memory.extract()
    assert texts(drawn(memory)) == ["I like tea", "I speak French"]


def test_the_labelled_stories_give_the_memories_that_they_should():
    """The rules were mended on these stories, so this guards against a fall. It measures nothing."""
    faults = []
    for story in STORIES:
        memory = InMemorySpace()
        turns = [
            memory.observe(turn["text"], "chat", role=turn.get("role", "user"), at=turn.get("at")).id
            for turn in story["turns"]
        ]

        memory.extract()

        faults += facts.judge(story, turns, memory.nodes(None))[1]
    assert faults == []


def test_the_topic_index_leaves_out_no_pair_that_the_rules_relate():
    said = [turn["text"] for story in STORIES for turn in story["turns"]]
    by_topic = {}
    for text in said:
        for assertion in rules.assertions(text, datetime(2025, 6, 1, tzinfo=UTC)):
            by_topic.setdefault(assertion.topic, []).append(assertion)

    related = [(a, b) for group in by_topic.values() for a in group for b in group if relation(a, b)]

    assert len(related) > 500
    assert [(a.text, b.text) for a, b in related if a.value != b.value and not affects_other_values(a)] == []
