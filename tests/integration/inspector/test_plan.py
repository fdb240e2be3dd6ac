"""A task's plan in the tree, with what happened during each step."""

import pytest
from playwright.sync_api import expect

from support.inspecting import region

pytestmark = pytest.mark.extras


def test_steps_are_shown_in_order_with_their_statuses_and_episodes(page, visit, deployment, memory):
    memory.plan("buy", ["<b>Sign in</b>", {"title": "Order", "steps": ["Pick", "Pay"]}])
    memory.mark("buy", "1", "doing")
    for name, result in (("open_login", "ok"), ("submit", "Welcome to the dashboard")):
        call = {
            "role": "assistant",
            "tool_calls": [{"id": "c", "function": {"name": name, "arguments": "{}"}}],
        }
        memory.observe_messages([call, {"role": "tool", "tool_call_id": "c", "content": result}], task="buy")
    memory.mark("buy", "1", "done")
    memory.mark("buy", "2.1", "doing")
    deployment.extract()
    visit()
    rows = page.get_by_role("treeitem")

    expect(rows.filter(has_text="step ")).to_contain_text(
        ["step 1<b>Sign in</b>done", "step 2Orderdoing", "step 2.1Pickdoing", "step 2.2Paytodo"],
    )
    expect(rows.nth(3)).to_contain_text("episode")
    expect(rows.nth(3)).to_have_attribute("aria-level", "4")
    rows.filter(has_text="Sign in").first.click()
    expect(region(page, "Node")).to_contain_text("<b>Sign in</b>")
    expect(rows.filter(has_text="episode")).to_have_count(0)
