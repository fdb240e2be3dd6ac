"""What `resume` says of a task's goal, constraints, plan and findings, before any extraction."""

import pytest

from treemem_core.languages.demands import demands


def test_resume_gives_the_goal_the_constraints_the_plan_the_next_step_and_the_findings(story):
    story.say("Hi!", "t", role="user")
    story.say("Fix the import of CSV files", "t", role="user")
    story.say("Looks fine. Don't touch the public API.", "t", role="user")
    story.plan("t", ["Reproduce", {"title": "Fix", "steps": ["Patch", "Test"]}])
    story.mark("t", "1", "done", result="It fails on a BOM")
    story.mark("t", "2.1", "doing", agent="ana")

    assert story.resume("t").text.partition("\n\n## Observations")[0].splitlines() == [
        *("# Task: t", ""),
        *("## Goals", "- Fix the import of CSV files", ""),
        *("## Constraints", "- Don't touch the public API.", ""),
        *(
            "## Plan",
            "- 1 [done] Reproduce",
            "- 2 [doing] Fix",
            "- 2.1 [doing, ana] Patch",
            "- 2.2 [todo] Test",
            "",
        ),
        *("## Next step", "- 2.1 [doing, ana] Patch", ""),
        *("## Results", "- 1: It fails on a BOM"),
    ]


@pytest.mark.parametrize("budget", [100, 400, 1500])
def test_a_long_plan_is_shown_around_its_next_step(story, budget):
    story.plan(
        "t", [{"title": f"第{n}批", "steps": [f"迁移{n}号库的表{m}" for m in range(9)]} for n in range(100)]
    )
    for number in range(1, 51):
        story.mark("t", number, "done")

    recovery = story.resume("t", budget)
    assert recovery.tokens <= budget
    assert "## 下一步\n- 51.1 [待办] 迁移50号库的表0" in recovery.text
    assert budget == 100 or "\n- 1–" in recovery.text
    assert (len(recovery.steps), recovery.read + sum(recovery.skipped.values())) == (1000, 1000)


def test_findings_leave_room_for_the_latest_turn(story):
    for number in range(100):
        story.remember(f"Supplier {number} has no stock", type="result", task="t")
    story.say("The last page", "t", role="tool")

    recovery = story.resume("t", 200)
    assert "The last page" in recovery.text
    assert 180 < recovery.tokens <= 200


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Move it to v2. But never edit the schema! Thanks", ["But never edit the schema!"]),
        (
            "- It must run on 3.9\n- keep the bill under $50",
            ["It must run on 3.9", "keep the bill under $50"],
        ),
        ("帮我迁移一下。别动生产库。预算不超过五千", ["别动生产库。", "预算不超过五千"]),
        ("I don't know my id. Never mind. Must I pay? 别的特别好", []),
        ("TypeError: argument must be str. Ask me before paying.", ["Ask me before paying."]),
        ("The log says:\n```\nyou must log in\n```", []),
    ],
)
def test_the_conditions_in_a_user_s_turn_are_found(text, expected):
    assert list(demands(text)) == expected


def test_the_result_of_a_step_that_is_reopened_is_marked_as_outdated(story):
    story.plan("t", ["Dump"])
    story.mark("t", "1", "done", result="It is at /b/1.sql")
    story.mark("t", "1", "failed", result="It is corrupt")

    assert story.resume("t").text.splitlines()[-2:] == [
        "- 1: It is corrupt",
        "- 1: (outdated) It is at /b/1.sql",
    ]
