from dataclasses import replace

from support.documents import manual, read
from treemem_core.tree.documents import is_passage
from treemem_core.tree.upkeep_plan import plan_upkeep
from treemem_schemas import events
from treemem_schemas.policy import Policy

FIRST, SECOND, THIRD = (read(manual(["Pump", part])) for part in ("Valve", "Fan", "Filter"))


def add(story, document, finish=True):
    for event in [*document.passage_events(), *([document.closing_event()] if finish else [])]:
        story.add(event)


def active(story):
    return {node.id for node in story.tree.nodes.values() if is_passage(node) and node.status == "active"}


def test_the_same_name_replaces_a_document_and_an_earlier_version_can_come_back(story):
    other = read(manual(["Pump"]), task="fix")
    add(story, other)

    for version in (FIRST, SECOND, FIRST):
        add(story, version)
        assert active(story) == {*version.ids, *other.ids}
    assert set(story.outcomes) == {"applied"}


def test_what_an_interrupted_version_left_goes_with_the_next(story):
    add(story, FIRST)
    add(story, SECOND, finish=False)
    assert active(story) == {*FIRST.ids, *SECOND.ids}

    add(story, THIRD)

    assert active(story) == set(THIRD.ids)


def test_of_two_versions_written_at_once_the_one_that_ends_last_is_whole(story):
    add(story, SECOND, finish=False)
    add(story, FIRST)

    story.add(SECOND.closing_event())

    assert active(story) == set(SECOND.ids)


def test_a_list_with_a_passage_that_is_not_the_document_s_changes_nothing(story):
    add(story, FIRST)
    story.write(events.DocumentStored, name="manual.md", passages=[story.remember("mine")])

    assert (story.outcomes[-1], active(story)) == ("conflict", set(FIRST.ids))


def test_a_list_brings_back_neither_an_erased_passage_nor_an_order_as_active(story):
    for event in FIRST.passage_events():
        story.add(replace(event, data=event.data.model_copy(update={"instructs": True})))
    story.write(events.Erased, id=FIRST.ids[0])
    story.write(events.DocumentForgotten, name="manual.md")

    story.add(FIRST.closing_event())

    assert [story.node(id).status for id in FIRST.ids] == ["erased", *["quarantined"] * 3]


def test_forgetting_a_document_leaves_the_memories_on_its_branch(story):
    add(story, FIRST)
    note = story.remember("my note", path=FIRST.branch, key="k", type="observation")
    story.write(events.DocumentForgotten, name="manual.md")
    story.write(events.DocumentForgotten, name="other.md")

    assert (active(story), story.node(note).status) == (set(), "active")
    assert story.outcomes[-2:] == ["applied", "not_found"]


def test_upkeep_keeps_a_document_at_no_cost_to_memories_and_purges_what_it_lost(story):
    add(story, FIRST)
    add(story, SECOND)
    story.wait(days=400)
    story.remember("Likes tea")

    policy = Policy(capacity=1, session_turns=1, depth=1, threshold=0.35)
    plan = plan_upkeep(story.tree, {}, policy, story.now, "999")

    assert (plan.archive, plan.summarise) == ({}, [])
    assert set(plan.purge) == set(FIRST.ids) - set(SECOND.ids)
