from treemem_schemas.events import Claimed, ClaimEnded, Finished, Snapshotted


def claim(story, agent):
    return story.write(Claimed, task="buy", key="order", attempt=agent, agent=agent, lease=60)


def end(story, agent, state, **more):
    story.write(ClaimEnded, task="buy", key="order", attempt=agent, agent=agent, state=state, **more)


def test_an_agent_keeps_its_own_stage_and_others_follow_the_latest(story):
    story.stage("buy", "ask", agent="ana")
    story.stage("buy", "pay", agent="ben")

    notes = [story.remember("note", task="buy", agent=agent) for agent in ("ana", "ben", "cho")]

    assert [story.node(note).path for note in notes] == ["tasks/buy/ask", "tasks/buy/pay", "tasks/buy/pay"]


def test_an_unnamed_writer_moves_every_agent(story):
    story.stage("buy", "ask", agent="ana")
    story.stage("buy", "pay")

    assert story.node(story.remember("note", task="buy", agent="ana")).path == "tasks/buy/pay"


def test_a_finished_task_is_opened_again_by_a_stage(story):
    story.stage("buy", "ask")
    story.write(Finished, task="buy", success=False)
    assert story.resume("buy").status == "failed"

    story.stage("buy", "retry")
    assert story.resume("buy").status == "open"


def test_a_task_that_does_not_exist_cannot_be_marked_or_finished(story):
    story.write(Snapshotted, task="typo")
    story.write(Finished, task="typo")

    assert story.outcomes == ["not_found", "not_found"]


def test_the_first_claim_wins_and_an_expired_lease_does_not_free_it(story):
    claim_id = claim(story, "ana")
    claim(story, "ben")
    story.wait(days=1)
    claim(story, "cho")

    held = story.tree.claims[claim_id]
    assert story.outcomes == ["applied", "conflict", "conflict"]
    assert (held.owner, held.state_at(story.now)) == ("ana", "in_doubt")


def test_only_its_winner_ends_a_claim_until_it_is_in_doubt(story):
    claim_id = claim(story, "ana")
    won_at = story.position
    end(story, "ben", "failed", doubted=won_at)
    story.wait(minutes=2)
    end(story, "ben", "failed")
    end(story, "ben", "completed", doubted=won_at, result="found the order")

    assert story.outcomes == ["applied", "conflict", "conflict", "applied"]
    assert story.tree.claims[claim_id].content == {"result": "found the order"}


def test_a_failed_claim_is_won_again_with_the_same_effect_key_and_a_completed_one_is_not(story):
    claim_id = claim(story, "ana")
    effect_key = story.tree.claims[claim_id].effect_key
    end(story, "ana", "failed")
    claim(story, "ben")
    end(story, "ben", "completed")
    claim(story, "cho")

    held = story.tree.claims[claim_id]
    assert (held.owner, held.state, held.effect_key) == ("ben", "completed", effect_key)
    assert story.outcomes[-1] == "conflict"


def test_doubt_about_an_earlier_winner_cannot_end_a_later_winner_s_claim(story):
    claim(story, "ana")
    doubted = story.position
    story.wait(minutes=2)
    end(story, "ben", "failed", doubted=doubted)
    claim(story, "ben")
    story.wait(minutes=2)
    end(story, "cho", "failed", doubted=doubted)

    assert story.outcomes == ["applied", "applied", "applied", "conflict"]
