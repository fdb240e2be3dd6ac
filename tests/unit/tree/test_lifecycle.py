from treemem_core.tree.upkeep_plan import plan_upkeep
from treemem_schemas import events
from treemem_schemas.policy import Policy


def planned(story, safe_before="999", **settings):
    return plan_upkeep(story.tree, {}, Policy(**settings), story.now, safe_before)


def test_after_a_year_only_what_is_light_and_unprotected_goes(story):
    story.stage("t", "first")
    story.remember("rule", type="constraint", task="t", importance=0)
    named = story.remember("in the snapshot", type="result", task="t", importance=0, confidence=0.1)
    story.write(events.Snapshotted, task="t")
    passed = story.observe("of a past stage", task="t", role="tool", extract=False)
    story.stage("t", "second")
    story.observe("of the current stage", task="t", role="tool", extract=False)
    story.observe("yet to be read", role="tool")
    story.observe("the user's", extract=False)
    story.wait(days=365)
    story.remember("today")

    assert planned(story).archive == {passed: "light"}
    assert named in planned(story).protected
    assert planned(story, half_lives={"observation": 3650}).archive == {}
    assert "- rule" in story.resume("t").text


def test_nothing_is_purged_within_its_grace_or_before_the_archive_has_it(story):
    note = story.remember("note")
    story.write(events.Tended, seen=story.position, archived=[note])
    story.wait(days=6)
    assert planned(story).purge == []

    story.wait(days=1)
    assert (planned(story).purge, planned(story, story.position).purge) == ([note], [])


def test_the_fold_refuses_to_archive_what_has_changed_or_become_protected(story):
    story.stage("t", "first")
    edited, staged = story.remember("edited"), story.remember("staged", task="t")
    story.stage("t", "second")
    seen = story.position
    story.write(events.Updated, id=edited, importance=1)
    story.stage("t", "first")

    for node in (edited, staged):
        story.write(events.Tended, seen=seen, tasks=["t"], archived=[node])

    assert [line.reason.split(maxsplit=3)[3] for line in story.tree.journal[-2:]] == [
        "has changed since it was chosen",
        "has become protected",
    ]
