"""The shortcuts that keep the fold linear give the right trees, and do a bounded amount of work."""

from dataclasses import replace

import pytest

from support.story import START
from treemem_core.tree import draft
from treemem_core.tree.digest import differences
from treemem_core.tree.fold import fold, needed_ids
from treemem_core.tree.state import SpaceState, Tree
from treemem_schemas import events, ids
from treemem_schemas.position import Position


def empty_tree(**parts):
    return Tree(SpaceState(tenant="default", name="alice"), **parts)


def extract(story, **fields):
    after = story.tree.space.extracted.get("facts")
    story.write(events.Extracted, job="facts", after=after, through=story.position, **fields)


def fact(name, *sources):
    fields = {"type": "fact", "path": "profile", "source": "user", "at": START}
    return fields | {"id": ids.derive(name), "sources": list(sources)}


@pytest.fixture
def nodes_looked_up(monkeypatch):
    """Collects each id that a handler asks its draft for."""
    looked_up, nodes = [], draft.Draft.nodes
    monkeypatch.setattr(draft.Draft, "nodes", lambda self, ids: looked_up.extend(ids) or nodes(self, ids))
    return looked_up


def test_a_path_s_branch_ids_are_those_of_its_ancestors():
    assert ids.branch_ids("任务/a%2Fb/c") == tuple(map(ids.branch_id, ids.lineage("任务/a%2Fb/c")))


def test_deletions_take_only_the_versions_and_snapshots_that_came_before_them(story):
    node_id = story.remember("v1", key="k")
    story.remember("v2", key="k")
    story.stage("buy", "compare")
    story.write(events.Snapshotted, task="buy", name="old")
    far = Position.of(9, 0, 0)
    story.write(events.Tended, seen=story.position, old_versions={node_id: 9}, old_snapshots={"buy": far})
    story.remember("v3", key="k")
    story.write(events.Snapshotted, task="buy", name="new")

    one_by_one = empty_tree()
    for entry in story.entries:
        fold(one_by_one, [entry])

    assert [past.content for past in story.tree.history] == [None, {"text": "v2"}]
    assert [snapshot.name for snapshot in story.tree.snapshots] == ["new"]
    assert differences(story.tree, one_by_one) == []


def test_linking_leaves_the_records_of_an_earlier_fold_as_they_were(story):
    turn = story.observe("a turn")
    first, *later = [story.remember(text, sources=[turn, turn]) for text in "abc"]
    tree = fold(empty_tree(), story.entries[:2])
    before = tree.usage[turn]

    fold(tree, story.entries[2:])

    assert (before.derived, tree.usage[turn].derived) == ([first], [first, *later])


def test_an_erasure_follows_a_chain_of_unloaded_copies_without_starting_again(story, nodes_looked_up):
    chain = [story.remember("original")]
    for _ in range(50):
        chain.append(story.remember("copy", origins=[{"id": chain[-1], "version": 1}]))
    stored = story.tree
    story.write(events.Erased, id=chain[0])
    part = Tree(replace(stored.space), looked_up=set())

    def load(node_ids):
        part.looked_up |= node_ids
        part.nodes |= {id: stored.nodes[id] for id in node_ids}
        part.usage |= {id: stored.usage[id] for id in node_ids}

    load(needed_ids(story.entries[-1].event))
    nodes_looked_up.clear()
    fold(part, story.entries[-1:], load=load)

    assert {part.nodes[id].status for id in chain} == {"erased"}
    assert len(nodes_looked_up) < 5 * len(chain)


def test_an_error_in_loading_is_raised_and_parks_no_space(story):
    turn = story.observe("a turn")
    extract(story, drawn=[fact("x", turn)])
    part = empty_tree(looked_up=set())

    def load(node_ids):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        fold(part, story.entries[-1:], load=load)
    assert (part.space.parked_at, part.journal) == (None, [])


def test_the_last_replacement_that_does_not_share_a_turn_marks_it(story):
    shared, other = story.observe("one"), story.observe("two")
    old, first = story.remember("old", sources=[shared, other]), story.remember("first")
    last = story.remember("last", sources=[shared])

    extract(story, replacements=[{"old": old, "new": new, "at": START} for new in (first, last)])

    assert [story.node(id).superseded_by for id in (old, shared, other)] == [last, first, last]


def test_rewriting_a_document_visits_only_the_facts_that_have_changed(story, nodes_looked_up):
    for number in range(30):
        extract(story, drawn=[fact(str(number), story.observe("a page", key="page"))])
    story.write(events.Restored, id=ids.derive("0"))
    story.observe("the last page", key="page")
    nodes_looked_up.clear()

    tree = story.tree

    assert {tree.nodes[ids.derive(str(number))].status for number in range(30)} == {"superseded"}
    assert len(nodes_looked_up) < 10 * 30
