import pytest

from support.story import START
from treemem_core.tree.digest import digest
from treemem_schemas import events, ids

FACT, OTHER = ids.derive("fact"), ids.derive("other")


def extracted(story, *drawn, **arguments):
    defaults = {
        "job": "facts",
        "through": story.position,
        "nodes": {one["id"]: {"text": "drawn"} for one in drawn},
    }
    story.write(events.Extracted, drawn=list(drawn), **defaults | arguments)


def fact(source_id, id=FACT, **fields):
    return {
        "id": id,
        "type": "fact",
        "path": "profile",
        "source": "user",
        "sources": [source_id],
        "at": START,
    } | fields


def test_a_fact_and_its_turn_are_linked_both_ways(story):
    turn = story.observe("said", agent="ana", session="s")
    extracted(story, fact(turn))

    assert (story.node(FACT).sources, story.node(turn).derived) == ([turn], [FACT])
    assert (story.node(FACT).agent, story.node(FACT).session, story.node(turn).version) == ("ana", "s", 1)


def test_of_two_extractions_from_one_place_the_second_is_rejected(story):
    turn, through = story.observe("said"), story.position
    extracted(story, fact(turn))
    extracted(story, fact(turn, OTHER), through=through)

    assert story.tree.journal[-1].reason == "another extraction got in first"


def test_an_empty_result_leaves_the_digest_as_it_was(story):
    story.observe("said")
    before = digest(story.tree)
    extracted(story)

    assert (story.outcomes[-1], digest(story.tree)) == ("applied", before)


@pytest.mark.parametrize(("old", "source"), [({"pinned": True}, "user"), ({"source": "user"}, "tool")])
def test_a_result_that_would_supersede_a_protected_memory_is_rejected_whole(story, old, source):
    protected, turn = story.remember("stands", **old), story.observe("said")
    extracted(story, fact(turn, source=source), replacements=[{"old": protected, "new": FACT, "at": START}])

    assert story.outcomes[-1] == "conflict"
    assert FACT not in story.tree.nodes
    assert story.tree.space.extracted == {}


def test_a_result_cannot_overwrite_a_node_that_it_did_not_read(story):
    mine, turn = story.remember("mine"), story.observe("said")
    extracted(story, fact(turn, mine))

    assert (story.outcomes[-1], story.node(mine).text) == ("conflict", "mine")


def test_a_repeat_fails_no_writer_s_version(story):
    memory, turn = story.remember("said"), story.observe("said")
    extracted(story, repeats=[{"of": memory, "by": turn}])
    story.write(events.Updated, id=memory, version=1, importance=0.9)

    assert (story.outcomes[-1], story.node(memory).confirmations) == ("applied", 1)


def test_a_pending_memory_can_be_put_right_and_approved_but_not_restored(story):
    extracted(story, fact(story.observe("said"), pending=True))
    story.write(events.Restored, id=FACT)
    story.write(events.Updated, id=FACT, text="mended")
    story.write(events.Approved, id=FACT)

    assert story.outcomes[2:] == ["conflict", "applied", "applied"]
    assert (story.node(FACT).text, story.node(FACT).status) == ("mended", "active")
