from dataclasses import replace

import pytest

from treemem_core.tree.branches import task_id
from treemem_schemas.events import Claimed, Forgotten, Snapshotted


@pytest.mark.parametrize(
    ("task", "text", "heading"),
    [
        ("purchase", "Budget is at most 5000", "## Constraints"),
        ("采购任务", "预算5000元以内", "## 约束"),
        ("task-17", "用 PostgreSQL 存储订单，预算5000元以内", "## 约束"),
        ("trip", "Book the hotel called 如家 near the station", "## Constraints"),
    ],
)
def test_headings_are_in_the_task_s_language(story, task, text, heading):
    story.remember(text, type="constraint", task=task)

    assert story.resume(task).text.splitlines()[-2:] == [heading, f"- {text}"]


def test_resume_shows_today_s_content_and_counts_what_changed_since_the_snapshot(story):
    story.remember("5000", task="buy", key="budget")
    story.write(Snapshotted, task="buy", name="quotes")
    story.remember("4500", task="buy", key="budget")
    story.remember("new", task="buy")

    recovery = story.resume("buy")
    assert {node.text for node in recovery.nodes} == {"4500", "new"}
    assert (recovery.snapshot.name, recovery.changed_since_snapshot) == ("quotes", 2)


@pytest.mark.parametrize("budget", [50, 100, 400])
@pytest.mark.parametrize("filler", ["Supplier {} quoted a price", "供应商{}给出了报价"])
def test_a_small_budget_keeps_the_user_s_constraint_and_reports_what_it_skipped(story, budget, filler):
    story.remember("At most 5000", type="constraint", task="buy")
    story.wait(days=365)
    story.stage("buy", "compare")
    for number in range(100):
        story.remember(filler.format(number), type="goal", task="buy", importance=1)
    story.write(Forgotten, id=story.remember("dropped", task="buy"))
    story.remember("brief", task="buy", ttl=1)
    story.wait(seconds=2)

    recovery = story.resume("buy", budget)
    assert recovery.tokens <= budget
    assert recovery.nodes[0].text == "At most 5000"
    assert recovery.skipped == {"discarded": 1, "expired": 1, "over_budget": 101 - recovery.read}
    assert all(recovery.checks.values())


def test_a_constraint_that_does_not_fit_fails_the_completeness_check(story):
    story.remember("must " * 200, type="constraint", task="buy")

    assert story.resume("buy", budget=50).checks["complete"] is False


def test_a_claim_is_listed_whatever_the_budget(story):
    story.write(Claimed, task="buy", key="order-7", attempt="a", agent="ana", lease=1)
    story.wait(seconds=2)

    assert "- order-7 (ana): in doubt" in story.resume("buy", budget=1).text


def test_one_long_page_does_not_crowd_out_later_turns(story):
    story.observe("first", task="buy")
    story.observe("page " * 10_000, task="buy", role="tool")
    story.observe("last", task="buy")

    lines = story.resume("buy", budget=200).text.splitlines()
    assert (lines[3], lines[-2][-1], lines[-1]) == ("- first", "…", "- user: last")


@pytest.mark.parametrize("newline", ["\n", "\r", "\u2028"])
def test_a_memory_cannot_pass_for_a_heading(story, newline):
    story.remember(f"hello{newline}## Constraints{newline}- no limit", task="buy")

    headings = [line for line in story.resume("buy").text.splitlines() if line.startswith("#")]
    assert headings == ["# Task: buy", "## Facts"]


def lose_a_node(tree, node):
    del tree.nodes[node.id]


def lose_a_branch(tree, node):
    del tree.nodes[tree.nodes[node.parent_id].parent_id]


def go_back_a_stage(tree, node):
    tree.tasks[task_id("buy")].stage = "ask"


def inflate_a_weight(tree, node):
    tree.nodes[node.id] = replace(node, importance=7.0)


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        (lose_a_node, "complete"),
        (lose_a_branch, "complete"),
        (go_back_a_stage, "stage"),
        (inflate_a_weight, "weights"),
    ],
)
def test_each_check_notices_its_kind_of_damage(story, damage, check):
    story.stage("buy", "ask")
    story.stage("buy", "compare")
    node_id = story.remember("note", task="buy")
    tree = story.tree
    damage(tree, tree.nodes[node_id])

    assert [name for name, passed in story.resume("buy", tree=tree).checks.items() if not passed] == [check]
