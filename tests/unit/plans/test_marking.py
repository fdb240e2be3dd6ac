"""Plans that are given with `plan` and `mark`."""

import pytest

from treemem_core.tree.erasure import scrubbed
from treemem_events.codec import encode
from treemem_events.plans import plan_event
from treemem_schemas import events
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits

PLAN = ["Read", {"title": "Fix", "steps": ["Patch", "Test"]}, "Ship"]


def statuses(story, task="t"):
    return {step.number: step.status for step in story.steps(task)}


def test_steps_come_in_reading_order(story):
    story.plan("t", [*(f"Step {n}" for n in range(9)), {"title": "Last", "steps": ["Part"]}])

    assert [step.number for step in story.steps("t")] == [*map(str, range(1, 11)), "10.1"]
    assert [(step.title, step.is_leaf) for step in story.steps("t")[-2:]] == [("Last", False), ("Part", True)]


@pytest.mark.parametrize(
    ("marks", "parent", "next_step"),
    [
        ({}, "todo", "1"),
        ({"1": "done", "2.1": "done"}, "doing", "2.2"),
        ({"1": "done", "2.1": "done", "2.2": "done"}, "done", "3"),
        ({"1": "done", "2.1": "skipped", "2.2": "done"}, "done", "3"),
        ({"1": "skipped", "2.1": "failed"}, "failed", "2.1"),
        ({"1": "failed", "2.2": "doing"}, "doing", "2.2"),
        ({"2": "doing"}, "doing", "2.1"),
        ({"1": "done", "2": "skipped"}, "skipped", "3"),
        ({"1": "done", "2.1": "failed", "2": "done", "3": "done"}, "done", None),
        ({"1": "done", "2.1": "done", "2": "todo"}, "todo", "2.1"),
    ],
)
def test_a_parent_s_status_and_the_next_step_follow_from_the_leaves(story, marks, parent, next_step):
    story.plan("t", PLAN)
    for number, status in marks.items():
        story.mark("t", number, status)

    found = story.resume("t").next_step
    assert (statuses(story)["2"], found and found.number) == (parent, next_step)


def test_planning_again_keeps_the_status_and_the_result_of_a_step_that_moves(story):
    story.plan("t", PLAN)
    story.mark("t", "2.1", "done", result="Two lines changed")
    story.mark("t", "1", "done")
    story.plan("t", ["Ask", "Patch", {"title": "Ship", "steps": ["Tag"]}])

    assert [(s.number, s.title, s.status, s.result) for s in story.steps("t")] == [
        ("1", "Ask", "todo", None),
        ("2", "Patch", "done", "Two lines changed"),
        ("3", "Ship", "todo", None),
        ("3.1", "Tag", "todo", None),
    ]
    story.plan("t", ["Read"])
    assert statuses(story) == {"1": "todo"}
    assert all(story.resume("t").checks.values())


def test_steps_with_one_title_keep_their_own_statuses(story):
    def part(name):
        return {"title": name, "steps": ["Test"]}

    story.plan("t", [part("Parser")])
    story.mark("t", "1.1", "done")
    story.plan("t", [part("Lexer"), part("Parser"), "Test", "Test"])
    story.mark("t", 4, "failed")
    story.plan("t", ["Test", "Test", part("Parser"), part("Lexer")])

    assert [step.status for step in story.steps("t") if step.is_leaf] == ["todo", "failed", "done", "todo"]


def test_a_mark_of_a_missing_step_is_rejected_with_the_cause(story):
    story.mark("t", "1", "done")
    story.remember("note", task="t")
    story.mark("t", "1", "done")
    story.plan("t", PLAN)
    story.mark("t", "2.3", "done", result="lost?")

    assert [line.reason.rpartition(": ")[2] for line in story.tree.journal if line.reason] == [
        "there is no task 't' in this space",
        "it has no plan yet",
        "its plan has no step 2.3",
    ]


def test_what_each_agent_writes_hangs_from_its_own_step(story):
    story.plan("t", PLAN)
    before = story.observe("before", task="t", agent="ana")
    story.mark("t", "2.1", "doing", agent="ana")
    story.mark("t", "3", "doing", agent="ben")
    written = [story.observe("x", task="t", agent=agent) for agent in ("ana", "ben", "cy")]
    story.mark("t", "2.1", "done", agent="ana")
    after = story.remember("after", task="t", agent="ana")

    number_of = {step.id: step.number for step in story.steps("t")}
    parents = [number_of.get(story.node(id).parent_id) for id in (before, *written, after)]
    assert parents == [None, "2.1", "3", None, None]
    assert story.resume("t", agent="ben").current_step.number == "3"
    assert story.resume("t", agent="ana").current_step is None


@pytest.mark.parametrize(
    ("title", "alike", "unlike"),
    [
        ("Migrate the billing libraries", "Billing uses one library", "Lunch is at noon"),
        ("迁移订单数据库", "订单数据库在三号机", "午饭在十二点"),
    ],
)
def test_the_current_step_lifts_what_resembles_it_in_other_branches(story, title, alike, unlike):
    story.plan("t", ["Look around", title])
    story.mark("t", "1", "doing")
    alike_id, unlike_id = story.remember(alike, task="t"), story.remember(unlike, task="t")
    story.mark("t", "1", "done")
    assert story.node(alike_id).weight <= story.node(unlike_id).weight

    story.mark("t", "2", "doing")
    assert story.node(alike_id).weight > story.node(unlike_id).weight + 0.05


def test_an_erased_step_and_result_leave_the_plan_and_the_log(story):
    story.plan("t", ["Call Dr Okafor", "Pay"])
    result_id = story.mark("t", "2", "done", result="Paid by Imelda")
    story.write(events.Erased, id=story.steps("t")[0].id)
    story.write(events.Erased, id=result_id)

    assert [(step.number, step.result) for step in story.steps("t")] == [("2", None)]
    left = str([entry.event.data for entry in scrubbed(story.tree, story.entries)])
    assert ("Pay" in left, "Okafor" in left, "Imelda" in left) == (True, False, False)


def encoded(steps):
    return encode(plan_event("default", {"space": "a", "task": "t", "steps": steps}, Limits()), Limits())


def nested(levels):
    return [{"title": "Deep", "steps": nested(levels - 1)}] if levels else []


def test_a_secret_in_a_title_is_masked_and_is_not_hashed():
    first, second = (encoded([f"Pay with {card}"]).value for card in ("4111111111111111", "5555555555554444"))

    assert b"4111" not in first.partition(b"Pay with")[2]
    assert first.partition(b'"data"')[2] == second.partition(b'"data"')[2]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("1. Read", "steps"),
        ({"a", "b"}, "no order"),
        (["a", 2], "step 2: expected a title"),
        (["a", {"title": "b", "steps": [" "]}], "the title of step 2.1 is empty"),
        ([{"name": "a"}], "step 1: .*title"),
        ([{"title": "a", "steps": "b"}], "step 1: its steps must be a list"),
        ([{"title": "a", "status": "done"}], "call `mark`"),
        (["a"] * 1001, "TREEMEM_MAX_PLAN_STEPS"),
        (nested(9), "TREEMEM_MAX_PLAN_LEVELS"),
        (["x" * 20_000], "TREEMEM_MAX_MEMORY_BYTES"),
    ],
)
def test_a_bad_plan_is_refused_with_the_cause(steps, cause):
    with pytest.raises(InvalidInput, match=cause):
        encoded(steps)


def test_a_plan_at_its_limits_is_taken():
    assert encoded([*["a"] * 992, *nested(8)]).value.count(b'"number"') == 1000
