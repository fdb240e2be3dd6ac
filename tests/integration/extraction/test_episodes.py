"""Episodes on the real servers: recall's filters, revert and erasure."""

import pytest

from support.chats import step, user
from support.episodes import episodes, long_page, tagged, told


@pytest.fixture
def turns(deployment, memory):
    """Writes an episode that is done and one that failed, in batches, and returns their turns' ids."""
    messages = [user("Pay order HZ-1"), *step("pay", "receipt R-77", order="HZ-1")]
    messages += [user("Now pay order HZ-2"), *step("pay", "Error: declined", order="HZ-2")]
    receipts = []
    for batch in (messages[:2], messages[2:]):
        receipts += memory.observe_messages(batch, "chat", "shop")
        deployment.extract()
    return [receipt.id for receipt in receipts]


def test_episodes_are_filtered_by_outcome_entity_and_source(memory, turns):
    done, failed = (node.id for node in episodes(memory))

    def found(**filters):
        return {hit.id for hit in memory.recall("pay", tags=["episode"], **filters)}

    assert found() == {done, failed}
    assert found(metadata={"outcome": "failed"}) == found(entity="hz-2") == {failed}
    assert found(metadata={"outcome": {"$ne": "failed"}}) == found(entity="R-77") == {done}
    assert {done, failed} & set(memory.get(turns[2]).derived) == {done}


def test_erasing_a_turn_takes_its_text_out_of_every_version_of_its_episode(deployment, memory, turns):
    memory.erase(turns[2])
    deployment.extract()

    first, _ = episodes(memory)
    assert first.text == "Pay order HZ-1: pay(HZ-1). No result recorded."
    assert "R-77" not in str(memory.nodes(None) + memory.history(first.id))


def test_a_revert_takes_away_an_agents_episodes(deployment, memory, turns):
    before = told(memory)
    deployment.memory(agent="rogue").observe_messages(step("wipe", "wiped"), "chat", "shop")
    deployment.extract()
    assert told(memory) == [*before, "wipe. Done → wiped."]

    memory.revert(agent="rogue")
    deployment.extract()

    assert told(memory) == before


def test_a_web_pages_summary_is_shown_as_untrusted(deployment, memory):
    memory.observe("Find the warranty period", task="shop")
    memory.observe(long_page("The warranty lasts 24 months."), role="tool", source="web", task="shop")
    deployment.extract()

    (summary,) = tagged(memory, "page")
    (hit,) = memory.recall("warranty", tags=["page"])
    assert (hit.id, hit.source, hit.text) == (summary.id, "web", "Help centre\nThe warranty lasts 24 months.")


def test_a_rewind_and_a_fork_leave_each_episode_once(deployment, memory, turns):
    before = told(memory)
    memory.observe_messages([user("Now mail it"), *step("mail")], "chat", "shop")
    mailed = memory.snapshot("shop").position  # which is before the episode is written
    memory.observe_messages([*step("mail", "bounced"), user("Now file it"), *step("file")], "chat", "shop")
    deployment.extract()

    everything = told(memory, "shop")
    memory.fork("shop", "copy")
    deployment.fold()
    memory.rewind("shop", mailed)
    deployment.extract()

    assert told(memory, "shop") == [*before, "Now mail it: mail. Done → ok."]
    assert told(memory, "copy") == everything


def test_episodes_come_last_in_recall_and_stay_out_of_a_context(memory, turns):
    ids = {node.id for node in episodes(memory)}

    assert {hit.id for hit in memory.recall("pay order", limit=20)[-2:]} == ids
    for task in ("shop", "other"):
        assert ids.isdisjoint(node.id for node in memory.context("pay order", task=task).nodes)


def test_an_episode_comes_back_with_a_turn_that_forget_about_hid(deployment, memory, turns):
    before = told(memory)
    hidden = memory.forget_about("R-77")
    deployment.extract()
    assert "R-77" not in str(told(memory))

    for node in hidden:
        memory.restore(node.id)
    deployment.extract()

    assert ([node.id for node in hidden], told(memory)) == ([turns[2]], before)
