"""Which memories merge, and what the one that stays keeps."""

import json

import pytest

from support.chats import texts
from treemem_schemas.triples import METADATA_KEY

TRIPLE = {"subject": "Acme", "relation": "client of", "object": "us"}
ONE, OTHER = "Our biggest client is Acme", "Acme is our biggest customer"


@pytest.mark.parametrize(
    "pair", [(ONE, OTHER), ("我老婆是老师", "我妻子是一名教师"), ("My wife is a teacher", "我妻子是老师")]
)
def test_memories_in_other_words_merge_and_the_survivor_cites_all_evidence(memory, pair):
    turns = [memory.observe(f"Call {number}", role="assistant").id for number in range(2)]
    first, second = (memory.remember(text, sources=[turn]) for text, turn in zip(pair, turns, strict=True))

    memory.consolidate()

    (kept,) = memory.nodes(type="fact")
    (merged,) = memory.nodes("superseded")
    assert {kept.id, merged.id} == {first.id, second.id}
    assert (set(kept.sources), kept.confirmations, merged.superseded_by) == (set(turns), 1, kept.id)
    assert memory.consolidate() == 0


def test_facts_of_three_conversations_become_one_that_cites_each(memory):
    said = ["My mom lives in London", "My mother is based in London", "我妈妈住在伦敦"]
    turns = [memory.observe(text, f"chat {number}").id for number, text in enumerate(said)]

    memory.consolidate()

    (fact,) = [node for node in memory.nodes() if node.layer != "observation"]
    assert sorted(fact.sources) == sorted(turns)
    memory.forget(turns[0])
    assert memory.get(fact.id).status == "active"
    memory.forget(fact.id)
    assert memory.nodes() == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": "web"},
        {"task": "sales"},
        {"key": "client"},
        {"agent": "ben"},
        {"path": "notes"},
        {"type": "goal"},
        {"ttl": 3600},
        {"tags": ["b"]},
        {"metadata": {"year": 2024}},
    ],
)
def test_memories_do_not_merge_across_what_their_writers_set_apart(memory, arguments):
    memory.remember(ONE, tags=["a"], metadata={"year": 2025})
    memory.remember(OTHER, **{"tags": ["a"], "metadata": {"year": 2025}} | arguments)

    memory.consolidate()

    assert texts(memory.nodes()) == [ONE, OTHER]


def test_documents_and_relations_are_neither_merged_nor_summarised(memory):
    for number, text in enumerate((ONE, OTHER, "Acme is a client in Oslo")):
        memory.remember(text, metadata={METADATA_KEY: [TRIPLE]})
        memory.store_passage("notes", f"passage-{number}", text)

    assert memory.consolidate() == 0


def test_two_speakers_who_say_the_same_keep_their_own_facts(memory):
    for speaker in ("Ana", "Ben"):
        memory.observe("I live in London", "chat", speaker=speaker)

    memory.consolidate()

    assert [node.speaker for node in memory.nodes(type="fact")] == ["Ana", "Ben"]


@pytest.mark.parametrize("arguments", [{"tags": ["a"]}, {"importance": 0.9}, {"pinned": True}])
def test_the_memory_with_more_to_lose_stays(memory, arguments):
    memory.remember(ONE)
    memory.remember(OTHER, **arguments)

    memory.consolidate()

    assert texts(memory.nodes()) == [OTHER]


def test_a_duplicate_that_is_restored_stays_apart(memory):
    memory.remember(ONE)
    duplicate = memory.remember(OTHER)
    memory.consolidate()

    memory.restore(duplicate.id)
    memory.consolidate()

    assert texts(memory.nodes()) == [ONE, OTHER]


def test_more_duplicates_than_are_compared_at_once_end_as_one(memory):
    for _ in range(50):
        memory.remember(ONE)

    memory.consolidate()

    assert [node.confirmations for node in memory.nodes()] == [49]


def test_an_llm_settles_the_doubtful_pairs_but_cannot_merge_what_plainly_differs(memory):
    said = ["The ops team deploys by script", "A script is what ops runs to deploy"]
    apart = ["Ana is allergic to peanuts", "Ana is allergic to shellfish"]
    for text in said + apart:
        memory.remember(text)

    memory.consolidate(lambda _, pairs: "\n".join(f"{pair['n']} same" for pair in json.loads(pairs)))

    assert texts(memory.nodes()) == [said[0], *apart]


@pytest.mark.parametrize("answer", [None, "", "[]", "1 not the same", "7 same", "They are the same"])
def test_an_llm_that_gives_no_verdict_merges_nothing(memory, answer):
    for text in ("The ops team deploys by script", "A script is what ops runs to deploy"):
        memory.remember(text)

    assert memory.consolidate(lambda *_: answer) == 0
