from datetime import timedelta

from support.story import Story
from treemem_schemas import events


def test_a_time_in_the_future_ends_no_other_agents_lease():
    story = Story()
    claim = {"task": "buy", "key": "order"}
    story.write(events.Claimed, attempt="winner", **claim)
    later = {"tenant": "default", "space": "alice", "time": story.now + timedelta(days=1)}
    story.write(
        events.ClaimEnded,
        attempt="other",
        state="failed",
        doubted=story.position,
        first_written=later,
        **claim,
    )

    assert story.outcomes == ["applied", "conflict"]
