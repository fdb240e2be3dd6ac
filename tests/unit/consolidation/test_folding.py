"""What the fold refuses of a consolidation's result."""

import pytest

from support.story import START, Story
from treemem_schemas import events, ids


def overview(sources, **fields):
    node = {"id": ids.derive("o"), "type": "summary", "path": "summaries/subjects", "source": "agent"}
    return {"drawn": [node | {"sources": sources, "at": START} | fields], "nodes": {}}


def test_an_overview_of_a_text_that_was_forgotten_meanwhile_is_rejected():
    story = Story()
    turn, seen = story.observe("My locker is ZX91"), story.position
    story.write(events.ForgottenV2, id=turn)

    for position in (seen, story.position):
        story.write(events.Consolidated, seen=position, **overview([turn]))

    assert story.outcomes[2:] == ["conflict", "conflict"]


@pytest.mark.parametrize(
    "result",
    [
        lambda user, web: overview([web]),
        lambda user, web: overview([user], id=web),
        lambda user, web: overview([user], type="constraint"),
        lambda user, web: overview([user], path="tasks/buy"),
        lambda user, web: {"repeats": [{"of": web, "by": user}]},
        lambda user, web: {"suspects": [user]},
        lambda user, web: {"contradictions": [{"old": user, "new": user}]},
    ],
)
def test_a_result_that_would_cross_levels_of_trust_or_take_another_s_place_is_rejected(result):
    story = Story()
    nodes = story.remember("Likes tea"), story.remember("Likes tea", source="web")

    story.write(events.Consolidated, seen=story.position, **result(*nodes))

    assert story.tree.journal[-1].outcome == "rejected"
