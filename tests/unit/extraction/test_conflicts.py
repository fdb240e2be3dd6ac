"""How a new statement repeats, supersedes or joins the memories that a space has."""

from itertools import permutations

import pytest

from support.chats import drawn, texts
from support.in_memory import InMemorySpace


def test_stored_memories_that_say_the_same_merge_unless_their_writer_told_them_apart(memory):
    for _ in range(8):
        memory.remember("I play oboe")
    apart = [
        {"tags": ["band"]},
        {"key": "instrument"},
        {"path": "profile/ben"},
        {"pinned": True},
        {"importance": 0.9},
    ]
    for arguments in apart:
        memory.remember("I play oboe", **arguments)
    for _ in range(2):
        memory.remember("Retry 3 went through")

    memory.extract()

    assert [node.confirmations for node in drawn(memory)] == [7] + [0] * 7
    assert {node.superseded_by for node in drawn(memory, "superseded")} == {drawn(memory)[0].id}


@pytest.mark.parametrize(
    "pair",
    [
        ("Ana works at Acme", "Ben left Acme"),
        ("I like tea", "I like jazz"),
        ("The meeting is in room 12", "The meeting is in room 21"),
        ("I live in Norway", "I live in Oslo"),
        ("My friend lives in Oslo", "My friend lives in Lima"),
        ("I work at Acme", "I also work at Globex"),
        ("我喜欢喝茶", "我不喜欢喝奶茶"),
        ("I only eat fish", "I also eat fish"),
    ],
)
def test_statements_that_can_both_be_true_are_both_kept(memory, pair):
    for text in pair:
        memory.observe(text)

    memory.extract()

    assert texts(drawn(memory)) == list(pair)


@pytest.mark.parametrize(
    "outing", ["Ana joined Bob for lunch", "Ana left Acme early today to see the dentist"]
)
def test_an_outing_ends_no_job(memory, outing):
    memory.remember("Ana works at Acme")
    memory.remember(outing)

    memory.extract()

    assert drawn(memory, "superseded") == []


def test_another_count_or_another_speaker_s_relative_is_no_repeat(memory):
    memory.remember("我有两个孩子")
    memory.remember("我有三个孩子")
    for speaker in ("Ana", "Ben"):
        memory.observe("My mom lives in London", speaker=speaker)

    memory.extract()

    assert [node.confirmations for node in drawn(memory)] == [0] * 4


def test_one_speaker_s_change_leaves_another_s_fact(memory):
    memory.observe("I live in Oslo", speaker="Ana")
    memory.observe("I live in Rome", speaker="Ben")
    memory.observe("Ana moved to Lima", speaker="Ben")

    memory.extract()

    assert [(node.speaker, node.text) for node in drawn(memory, "superseded")] == [("Ana", "I live in Oslo")]


def test_a_task_s_budget_binds_no_other_task_and_a_personal_fact_holds_for_all(memory):
    memory.observe("Budget is 500. I'm allergic to nuts.", task="lunch")
    memory.observe("Budget is 9000", task="laptops")

    memory.extract()

    assert [(node.task, node.text) for node in drawn(memory)] == [
        ("lunch", "Budget is 500"),
        (None, "I'm allergic to nuts"),
        ("laptops", "Budget is 9000"),
    ]
    assert all(memory.resume("lunch").checks.values())


def test_a_guess_never_supersedes_a_user_s_statement_and_nothing_supersedes_a_pinned_one(memory):
    memory.observe("I live in Oslo")
    memory.remember("My budget is 500", pinned=True)
    memory.observe("I moved to Lima", role="assistant")
    memory.observe("I moved to Lima", role="tool")
    memory.remember("The user moved to Lima", source="agent")
    memory.observe("Correction: my budget is 800")
    memory.extract()
    assert drawn(memory, "superseded") == []

    memory.observe("I moved to Rome")
    memory.extract()
    assert sorted(texts(drawn(memory, "superseded"))) == ["I live in Oslo", "The user moved to Lima"]


def test_restoring_a_superseded_memory_takes_the_mark_off_its_turn(memory):
    turn = memory.observe("I live in Oslo")
    memory.observe("I moved to Lima")
    memory.extract()

    memory.restore(drawn(memory, "superseded")[0].id)

    memory.extract()

    assert texts(drawn(memory)) == ["I live in Oslo", "I moved to Lima"]
    assert memory.get(turn.id).valid_until is None


def test_a_statement_that_will_expire_supersedes_no_lasting_one(memory):
    memory.observe("I live in Oslo")
    memory.observe("I live in Rome", ttl=3600)

    memory.extract()

    assert drawn(memory, "superseded") == []


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("earlier", "later"), [("I like olives", "I don't like olives any more"), ("我喜欢喝咖啡", "我戒咖啡了")]
)
def test_a_reversal_supersedes_the_earlier_memory(memory, earlier, later, together):
    memory.observe(earlier)
    if not together:
        memory.extract()

    memory.observe(later)

    memory.extract()

    (old,), (current,) = drawn(memory, "superseded"), drawn(memory)
    assert (old.text, current.text, old.superseded_by) == (earlier, later, current.id)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("write", ["observe", "remember"])
def test_each_home_is_superseded_by_the_next_in_whatever_order_they_arrive(write, together):
    homes = {
        "2025-01-10": "I live in Oslo",
        "2025-06-10": "I moved to Lima",
        "2025-09-10": "I now live in Rome",
    }
    for order in permutations(homes):
        memory = InMemorySpace()

        for day in order:
            getattr(memory, write)(homes[day], at=day)
            if not together:
                memory.extract()
        memory.extract()

        oslo, lima, rome = sorted(drawn(memory, None), key=lambda node: node.at)
        assert texts([oslo, lima, rome]) == list(homes.values())
        assert (oslo.superseded_by, lima.superseded_by, rome.status) == (lima.id, rome.id, "active")


def test_a_correction_finds_its_value_in_the_speaker_s_previous_turn(memory):
    memory.observe("My budget is $500.", "chat")
    memory.observe("Noted. Anything else?", "chat", role="assistant")
    memory.extract()

    memory.observe("Actually, make that 800.", "chat")

    memory.extract()

    assert texts(drawn(memory)) == ["My budget is $800"]


def test_a_repeat_from_an_earlier_date_leaves_a_memory_as_recently_said_as_it_was(memory):
    memory.remember("I live in Oslo", at="2025-01-01")
    memory.observe("I live in Oslo", at="2024-01-01")
    memory.observe("I live in Lima", at="2024-06-01")

    memory.extract()

    assert texts(drawn(memory)) == ["I live in Oslo"]
