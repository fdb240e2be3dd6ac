"""The links from a node to what probably changes it, and the rest of the second version of `extracted`."""

import pytest

from support.changes import ChangeStory
from support.story import START
from treemem_core.tree.erasure import scrubbed
from treemem_schemas import events, ids


@pytest.fixture
def story():
    return ChangeStory()


@pytest.fixture
def linked(story):
    """Gives an old fact, its turn, a fact that probably changes it, and that one's turn."""
    old, old_turn = story.fact("Lives in Leeds")
    return old, old_turn, *story.fact("Lives in York", changes=old)


def test_a_change_links_a_fact_and_its_turn_and_hides_nothing(story, linked):
    old, old_turn, new, _ = linked

    assert story.links(*linked) == [new, new, None, None]
    assert story.statuses(*linked) == ["active"] * 4
    assert (story.node(old).changed_by, story.each("version", old, old_turn)) == (new, [1, 1])


def test_a_turn_that_gave_both_facts_is_not_linked(story):
    old, turn = story.fact("Lives in Leeds")
    new, _ = story.fact("Lives in York", turn, changes=old)

    assert story.links(old, turn) == [new, None]


def test_superseding_links_too_and_a_pending_fact_does_once_it_is_approved(story):
    old, turn = story.fact("Lives in Leeds")
    new, _ = story.fact("Lives in York", replaces=old, pending=True)
    assert story.links(old, turn) == [None, None]

    story.write(events.Approved, id=new)

    assert (story.links(old, turn), story.statuses(old)) == ([new, new], ["superseded"])


@pytest.mark.parametrize(("role", "is_linked"), [("user", True), ("tool", False)])
def test_a_pinned_memory_is_linked_but_not_by_a_less_trusted_source(story, role, is_linked):
    old, new = story.remember("Lives in Leeds", pinned=True), story.observe("York now", role=role)
    story.extract(changes=[{"old": old, "new": new}])

    assert story.links(old) == [new if is_linked else None]


@pytest.mark.parametrize("which", [2, 3], ids=["fact", "turn"])
def test_the_link_goes_while_the_later_node_is_forgotten(story, linked, which):
    story.forget(linked[which])
    assert story.links(*linked[:2]) == [None, None]

    story.restore(linked[which])
    assert story.links(*linked[:2]) == [linked[2]] * 2


def test_an_earlier_link_shows_again_when_a_later_one_goes(story, linked):
    newest, _ = story.fact("Lives in Hull", changes=linked[0])
    assert story.links(linked[0]) == [newest]

    story.write(events.Erased, id=newest)
    assert story.links(linked[0]) == [linked[2]]


@pytest.mark.parametrize("is_erased", [False, True])
def test_rewriting_the_later_turn_takes_away_its_link_and_its_facts(story, is_erased):
    first, second, turn = story.observe("Leeds"), story.observe("A nurse"), story.observe("New", key="k")
    story.fact("Is a welder", turn, changes=second)
    story.extract(changes=[{"old": first, "new": turn}])
    if is_erased:
        story.write(events.Erased, id=turn)
    story.observe("Something else", key="k")

    assert story.links(first, second) == [None, None]


@pytest.mark.parametrize(
    "undo",
    [
        lambda story, old: story.repeat(old),
        lambda story, old: story.restore(old),
        lambda story, old: story.write(events.Updated, id=old, text="Still lives in Leeds"),
    ],
    ids=["repeat", "restore", "update"],
)
def test_a_user_takes_back_a_wrong_guess_for_good(story, linked, undo):
    undo(story, linked[0])
    assert story.links(*linked[:2]) == [None, None]

    story.forget(linked[2])
    story.restore(linked[2])
    assert story.links(*linked[:2]) == [None, None]


def test_a_repeat_from_before_the_change_leaves_the_link_and_gets_it(story, linked):
    turn = story.repeat(linked[0], at=START)

    assert story.links(linked[0], turn) == [linked[2]] * 2


def test_a_later_repeat_in_the_same_batch_stops_the_link(story):
    old, _ = story.fact("Lives in Leeds")
    change, repeat = story.observe("York, maybe"), story.observe("Still in Leeds")
    story.extract(changes=[{"old": old, "new": change}], repeats=[{"of": old, "by": repeat}])

    assert story.links(old, repeat) == [None, None]


def test_a_fact_gets_its_importance_and_the_zone_of_its_turn(story):
    fact, _ = story.fact("Has asthma", story.observe("Asthma", at="2025-01-01T09:00+08:00"), importance=0.9)

    assert story.each("importance", fact) + story.each("utc_offset", fact) == [0.9, 480]


def test_a_category_makes_no_version_and_goes_with_the_text(story):
    memory = story.remember("Has asthma")
    story.extract(categories={memory: "health", ids.derive("no such node"): "home"})
    assert (story.node(memory).category, story.each("version", memory)) == ("health", [1])

    story.write(events.Updated, id=memory, importance=1)
    assert story.node(memory).category == "health"

    story.write(events.Updated, id=memory, text="Has a cat")
    assert story.node(memory).category is None


def test_erasure_scrubs_only_the_erased_nodes_category(story):
    erased, kept = story.remember("Has asthma"), story.remember("Has a cat")
    story.extract(categories={erased: "health", kept: "pets"})
    story.write(events.Erased, id=erased)

    assert [*scrubbed(story.tree, story.entries)][2].event.data.content.categories == {kept: "pets"}
    assert story.node(erased).category is None


def test_a_restart_takes_back_the_facts_cursor_and_rejects_a_result_from_before_it(story):
    story.observe("Leeds", task="move")
    through = story.position
    story.write(events.Extracted, job="progress", through=through)
    story.extract()
    story.write(events.ExtractionRestarted)
    assert story.tree.space.extracted == {"progress": through}

    story.write(events.ExtractedV2, job="facts", through=through)
    story.extract()
    assert story.outcomes[-2:] == ["conflict", "applied"]
