from datetime import UTC, datetime

import pytest

from treemem_schemas import ids


def texts(nodes):
    return [node.content["text"] for node in nodes]


@pytest.mark.parametrize(
    ("where", "path"),
    [
        ({}, "profile"),
        ({"path": "/profile/food/"}, "profile/food"),
        ({"task": "buy"}, "tasks/buy/compare"),
        ({"task": "buy", "path": "notes"}, "tasks/buy/notes"),
        ({"task": "a/b"}, "tasks/a%2Fb"),
    ],
)
def test_a_memory_hangs_from_the_branches_of_its_path(story, where, path):
    story.stage("buy", "compare")
    node = story.node(story.remember("note", **where))

    assert node.path == path
    above = []
    while node.parent_id:
        node = story.node(node.parent_id)
        above.insert(0, node.path)
    assert above == ids.lineage(path)


def test_an_observation_goes_to_its_session_and_takes_its_source_from_its_role(story):
    node = story.node(story.observe("42", session="chat", role="tool", speaker="calculator"))

    assert (node.path, node.layer, node.source) == ("sessions/chat", "observation", "tool")
    assert node.speaker == "calculator"


def test_a_key_names_one_node_whatever_the_stage(story):
    story.stage("buy", "ask")
    first = story.remember("5000", task="buy", key="budget")
    story.stage("buy", "compare")
    second = story.remember("4500", task="buy", key="budget")

    assert first == second
    assert (story.node(first).text, story.node(first).version) == ("4500", 2)
    assert [(old.content["text"], old.status) for old in story.tree.history] == [("5000", "superseded")]


def test_the_same_key_in_another_task_or_path_is_another_node(story):
    places = [{}, {"task": "a"}, {"task": "b"}, {"path": "a"}, {"task": "a", "path": "b"}]

    assert len({story.remember("note", key="k", **place) for place in places}) == len(places)
    assert story.tree.history == []


def test_a_key_that_is_written_again_keeps_its_standing(story):
    story.remember("5000", key="budget", type="constraint", source="agent", importance=0.9, pinned=True)
    node = story.node(story.remember("4500", key="budget"))

    assert (node.type, node.source, node.importance, node.pinned) == ("constraint", "agent", 0.9, True)


def test_a_write_that_names_a_version_is_rejected_once_the_node_has_moved_on(story):
    for text, version in [("too soon", 1), ("made", 0), ("made again", 0), ("next", 1), ("stale", 1)]:
        node_id = story.remember(text, key="k", version=version)

    assert story.outcomes == ["conflict", "applied", "conflict", "applied", "conflict"]
    assert story.node(node_id).text == "next"


@pytest.mark.parametrize("order", [1, -1])
def test_the_statement_that_became_true_last_is_current_in_either_order(story, order):
    for text, at in [("Oslo", "2025-01-01"), ("Lima", "2025-05-01")][::order]:
        node_id = story.remember(text, key="home", at=at)

    assert story.node(node_id).text == "Lima"
    assert texts(story.tree.history) == ["Oslo"]


def test_a_late_statement_never_shares_its_version_number(story):
    story.remember("Lima", key="home", at="2025-05-01")
    story.remember("Oslo", key="home", at="2025-01-01")
    node_id = story.remember("Rome", key="home", version=1)

    assert story.node(node_id).version == 3
    assert sorted(old.version for old in story.tree.history) == [1, 2]


def test_at_is_read_as_utc_and_defaults_to_the_time_of_the_log(story):
    zoned = story.remember("zoned", at="2025-01-02T01:00+08:00")
    naive = story.remember("naive", at="2025-01-01T17:00")
    unsaid = story.remember("unsaid")

    assert story.node(zoned).at == story.node(naive).at == datetime(2025, 1, 1, 17, tzinfo=UTC)
    assert story.node(unsaid).at == story.now


def test_sources_must_be_nodes_of_the_space(story):
    turn = story.observe("I play oboe")
    fact = story.remember("Plays oboe", sources=[turn])
    story.remember("Plays harp", sources=["0" * 24])

    assert story.outcomes == ["applied", "applied", "not_found"]
    assert story.node(fact).sources == [turn]


def test_a_result_is_rejected_if_what_it_was_drawn_from_has_changed(story):
    origin = {"id": story.remember("5000", key="budget"), "version": 1, "position": story.position}
    story.remember("drawn in time", origins=[origin])
    story.remember("4500", key="budget")
    story.remember("drawn too late", origins=[origin])

    assert story.outcomes == ["applied", "applied", "applied", "conflict"]
