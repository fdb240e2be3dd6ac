"""The second versions of `forget` and `restore`, and a user's request to forget."""

from itertools import permutations

import pytest

from support.changes import ChangeStory
from treemem_core.projections.replay import refold
from treemem_core.tree.state import SpaceState, Tree
from treemem_core.tree.undo_plan import plan_fork, plan_revert, plan_rewind
from treemem_schemas import events, ids


@pytest.fixture
def story():
    return ChangeStory()


def test_a_fact_hides_its_turns_but_not_their_other_facts(story):
    fact, turn = story.fact("Has diabetes")
    other, _ = story.fact("Has a cat", turn)
    repeat = story.repeat(fact)

    story.forget(fact)
    assert story.statuses(fact, turn, repeat, other) == ["discarded"] * 3 + ["active"]

    story.restore(fact)
    assert story.statuses(fact, turn, repeat, other) == ["active"] * 4


def test_a_turn_stays_hidden_while_another_forgotten_fact_hides_it(story):
    fact, turn = story.fact("Has diabetes")
    other, _ = story.fact("Has a cat", turn)
    story.forget(fact, other)

    story.restore(fact)
    assert story.statuses(turn) == ["discarded"]

    story.restore(other)
    assert story.statuses(turn) == ["active"]


@pytest.mark.parametrize("kind", [events.Forgotten, events.ForgottenV2])
@pytest.mark.parametrize("turn_first", [False, True])
def test_a_turn_that_was_forgotten_on_its_own_stays_hidden(story, kind, turn_first):
    fact, turn = story.fact("Has diabetes")
    writes = [(events.ForgottenV2, fact), (kind, turn)]
    for event, id in writes[:: -1 if turn_first else 1]:
        story.write(event, id=id)
    story.restore(fact)

    assert story.statuses(fact, turn) == ["active", "discarded"]


def test_a_turn_that_is_only_hidden_still_supports_its_other_facts(story):
    fact, turn = story.fact("Has diabetes")
    other, _ = story.fact("Has a cat", turn)
    story.forget(fact, story.repeat(other))
    assert story.statuses(other) == ["active"]

    story.forget(turn)
    assert story.statuses(other) == ["discarded"]

    story.restore(turn)
    assert story.statuses(fact, other) == ["discarded", "active"]


def test_a_stored_memory_hides_only_the_users_turns_that_repeat_it(story):
    cited = story.observe("Book a table")
    memory = story.remember("Has diabetes", sources=[cited])
    repeat, reply = story.repeat(memory), story.repeat(memory, role="assistant")
    story.forget(memory)

    assert story.statuses(cited, repeat, reply) == ["active", "discarded", "active"]


def test_a_reworded_fact_still_hides_its_turn(story):
    fact, turn = story.fact("Has diabetes")
    story.write(events.Updated, id=fact, text="Has type 1 diabetes")
    story.forget(fact)

    assert story.statuses(turn) == ["discarded"]


def test_a_duplicate_hides_its_original_and_brings_it_back(story):
    fact, turn = story.fact("Has diabetes")
    duplicate = story.remember("Has diabetes")
    story.extract(repeats=[{"of": fact, "by": duplicate}])

    story.forget(duplicate)
    assert story.statuses(fact, turn) == ["discarded"] * 2

    story.restore(duplicate)
    assert story.statuses(fact, turn, duplicate) == ["active", "active", "superseded"]


def test_the_summary_and_the_experience_that_quote_a_hidden_turn_go_too(story):
    fact, turn = story.fact("Has diabetes")
    experience, _ = story.fact("What worked", turn, type="experience")
    turns, summary = [turn, story.observe("Nice weather")], ids.derive("summary")
    node = {"id": summary, "type": "summary", "path": "profile", "source": "agent", "at": story.now}
    story.write(events.Tended, seen=story.position, drawn=[node | {"sources": turns}], archived=turns)

    story.forget(fact)
    assert story.statuses(summary, experience, *turns) == ["discarded"] * 3 + ["active"]

    story.restore(fact)
    assert story.statuses(summary, experience, *turns) == ["discarded"] + ["active"] * 3


@pytest.mark.parametrize("which", [0, 1], ids=["fact", "turn"])
def test_forgetting_a_wrong_fact_makes_the_true_one_current(story, which):
    true = story.fact("Lives in Leeds")
    wrong = story.fact("Lives in Friday", replaces=true[0])
    until = story.each("valid_until", *true)

    story.forget(wrong[which])
    assert story.statuses(*true, *wrong) == ["active", "active", "discarded", "discarded"]
    assert story.each("superseded_by", *true) + story.each("valid_until", *true) == [None] * 4

    story.restore(wrong[which])
    assert story.statuses(*true, *wrong) == ["superseded", "active", "active", "active"]
    assert story.each("superseded_by", *true) + story.links(*true) == [wrong[0]] * 4
    assert story.each("valid_until", *true) == until


@pytest.mark.parametrize("forgotten", list(permutations(range(3))))
@pytest.mark.parametrize("restored", list(permutations(range(3))))
def test_in_a_chain_each_fact_is_superseded_by_the_next_that_is_not_forgotten(story, forgotten, restored):
    chain = [story.fact("Leeds")[0]]
    for town in ("York", "Hull"):
        chain.append(story.fact(town, replaces=chain[-1])[0])
    hidden = set()

    for index in (*forgotten, *restored):
        (story.restore if index in hidden else story.forget)(chain[index])
        hidden ^= {index}

        if shown := [id for index, id in enumerate(chain) if index not in hidden]:
            assert story.statuses(*shown) == ["superseded"] * (len(shown) - 1) + ["active"]
            assert story.each("superseded_by", *shown) == story.links(*shown) == [*shown[1:], None]


def test_a_restored_fact_yields_to_what_was_said_while_it_was_forgotten(story):
    first, _ = story.fact("Leeds")
    second, _ = story.fact("York", replaces=first)
    story.forget(second)
    third, _ = story.fact("Hull", replaces=first)
    story.restore(second)

    assert story.statuses(first, second, third) == ["superseded", "superseded", "active"]


def test_a_fact_that_was_confirmed_meanwhile_is_not_superseded_again(story):
    first, _ = story.fact("Leeds")
    second, _ = story.fact("York", replaces=first)
    story.forget(second)
    story.repeat(first)
    story.restore(second)

    assert story.statuses(first, second) == ["active", "active"]


@pytest.mark.parametrize("which", [0, 1], ids=["fact", "turn"])
def test_a_pending_fact_is_pending_again(story, which):
    old, _ = story.fact("Leeds")
    pending = story.fact("York", replaces=old, pending=True)
    story.forget(pending[which])
    assert story.statuses(old, pending[0]) == ["active", "discarded"]

    story.restore(pending[which])
    assert story.statuses(old, pending[0]) == ["active", "pending"]


def test_the_first_versions_hide_no_turn_and_bring_back_no_older_fact(story):
    old, _ = story.fact("Leeds")
    new, turn = story.fact("York", replaces=old)
    story.write(events.Forgotten, id=new)

    assert story.statuses(old, new, turn) == ["superseded", "discarded", "active"]


def test_a_request_to_forget_is_obeyed_only_once(story):
    fact, turn = story.fact("Has diabetes")
    request = story.observe("Forget my diabetes")
    forgotten = [{"id": fact, "by": request}, {"id": request, "by": request}]
    story.extract(forgotten=forgotten)
    assert story.statuses(fact, turn, request) == ["discarded"] * 3

    story.restore(fact, request)
    story.extract(forgotten=forgotten)
    assert story.statuses(fact, turn, request) == ["active"] * 3
    assert story.each("obeyed", request) == [True]


@pytest.mark.parametrize("writer", [{"role": "tool"}, {"role": "assistant"}, {"source": "web"}])
def test_only_a_users_turn_can_ask_to_forget(story, writer):
    fact, _ = story.fact("Has diabetes")
    story.extract(forgotten=[{"id": fact, "by": story.observe("Forget the diabetes", **writer)}])

    assert (story.outcomes[-1], story.node(fact).status) == ("conflict", "active")


def apply(story, changes, **arguments):
    story.write(events.UndoneV2, puts=[change.to_put(events.PutV2) for change in changes], **arguments)


@pytest.mark.parametrize("by_request", [False, True])
def test_a_revert_undoes_a_forgetting_with_all_that_followed_from_it(story, by_request):
    old, old_turn = story.fact("Leeds")
    new, turn = story.fact("York", replaces=old)
    if by_request:
        story.extract(forgotten=[{"id": new, "by": story.observe("Forget York", agent="rogue")}])
    else:
        story.forget(new, agent="rogue")

    empty = Tree(SpaceState(tenant="default", name="alice"))
    apply(story, plan_revert(empty, story.entries, set(), lambda e: e.event.agent == "rogue").changes)

    assert story.statuses(old, new, turn) == ["superseded", "active", "active"]
    assert story.links(old, old_turn) == [new, new]


def test_neither_a_rewind_nor_a_fork_gives_back_the_turn_of_a_forgotten_fact(story):
    fact, turn = story.fact("Has diabetes", story.observe("I have diabetes", task="cook"))
    then = story.tree
    early_fork = list(plan_fork(then, then, "cook", "early"))
    apply(story, early_fork, task="early", forked_from="cook")
    story.forget(fact)

    apply(story, plan_rewind(story.tree, then, "cook"), task="cook")
    assert story.statuses(turn, early_fork[0].target.id) == ["discarded"] * 2
    assert list(plan_fork(story.tree, then, "cook", "late")) == []

    while_forgotten = refold("default", "alice", story.entries)
    story.restore(fact)
    apply(story, plan_rewind(story.tree, while_forgotten, "cook"), task="cook")
    assert story.statuses(turn, early_fork[0].target.id) == ["active"] * 2


def test_a_fork_links_its_own_copies(story):
    old, new = story.observe("Budget 5000", task="buy"), story.observe("Make it 7000", task="buy")
    story.extract(changes=[{"old": old, "new": new}])
    changes = list(plan_fork(story.tree, story.tree, "buy", "other"))
    apply(story, changes, task="other", forked_from="buy")
    old_copy, new_copy = (change.target.id for change in changes)
    assert story.links(old, old_copy) == [new, new_copy]

    story.forget(new_copy)
    assert story.links(old, old_copy) == [new, None]
