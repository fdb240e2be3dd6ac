import pytest

from treemem_schemas.events import Accessed, Rated


def weights(story, *node_ids):
    return [story.node(node_id).weight for node_id in node_ids]


def test_what_a_user_demanded_outweighs_what_an_agent_guessed(story):
    demanded, guessed, seen = weights(
        story,
        story.remember("at most 5000", type="constraint"),
        story.remember("perhaps 6000", type="constraint", source="agent", confidence=0.6),
        story.observe("unlimited", role="tool"),
    )

    assert demanded > guessed > seen


def test_a_fresh_pinned_node_in_the_current_stage_weighs_one(story):
    story.stage("buy", "ask")

    assert weights(story, story.remember("note", task="buy", pinned=True)) == [1.0]


def test_imported_history_does_not_fade_on_arrival(story):
    imported, new = weights(story, story.remember("old", at="2001-01-01"), story.remember("new"))

    assert imported == pytest.approx(new, abs=1e-5)


def test_recency_halves_in_a_week_of_the_log_s_time(story):
    node_id = story.remember("note")
    (fresh,) = weights(story, node_id)
    story.wait(days=7)
    story.remember("a week later")

    assert weights(story, node_id) == [pytest.approx(fresh - 0.1, abs=1e-5)]


def test_frequent_use_slows_the_fall(story):
    often, once = story.remember("often"), story.remember("once")
    story.write(Accessed, counts={often: 50, once: 1})
    story.wait(days=30)
    story.remember("a month later")

    assert story.node(often).weight > story.node(once).weight


def test_weight_follows_the_stage_without_a_new_version(story):
    story.stage("buy", "ask")
    node_id = story.remember("note", task="buy")
    (near,) = weights(story, node_id)
    story.stage("buy", "ask again")

    assert weights(story, node_id) == [pytest.approx(near - 0.2 * 0.6, abs=1e-5)]
    assert story.node(node_id).version == 1


def test_feedback_moves_a_weight(story):
    useful, plain, irrelevant = (story.remember(text) for text in "abc")
    story.write(Rated, id=useful, verdict="useful")
    story.write(Rated, id=irrelevant, verdict="irrelevant")

    assert story.node(useful).weight > story.node(plain).weight + 0.01 > story.node(irrelevant).weight + 0.02
