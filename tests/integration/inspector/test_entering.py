"""Tokens, spaces, and what the page says when it has nothing to show."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from support.deployment import cloud_event
from support.inspecting import button, cut_off_changes, hold, leaves, region, wait

pytestmark = pytest.mark.extras


def test_a_token_is_asked_for_and_kept_only_in_the_tab(page, deployment, memory):
    memory.remember("Likes tea")
    deployment.fold()
    page.goto(deployment.url)
    for wrong, cause in [("令牌", "not a token"), ("a.b.c", "token is damaged")]:
        page.get_by_label("Token").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(cause)

    page.get_by_label("Token").fill(f" export TREEMEM_TOKEN={deployment.token}")
    page.keyboard.press("Enter")
    page.get_by_role("option", name="alice").click()
    expect(leaves(page)).to_have_text(["Likes tea"])
    page.reload()
    expect(leaves(page)).to_have_text(["Likes tea"])
    assert page.context.storage_state() == {"cookies": [], "origins": []}

    button(page, "Sign out").click()
    assert (page.evaluate("sessionStorage.length"), "Likes tea" in page.content()) == (0, False)


def test_a_token_leaves_the_address_and_its_expiry_clears_the_page(page, visit, deployment, memory):
    memory.remember("Likes tea")
    visit()
    assert page.url == f"{deployment.url}/inspector#space=alice"

    # The server's own answer to an expired token, without waiting for one to expire.
    expired = {"Authorization": f"Bearer {deployment.tokens.issue('default', lifetime=-timedelta(1))}"}
    page.route("**/v1/lag", lambda call: call.continue_(headers=expired))
    expect(page.get_by_role("alert")).to_have_text("The token has expired")
    assert (page.evaluate("sessionStorage.length"), "Likes tea" in page.content()) == (0, False)

    page.unroute_all()
    page.get_by_label("Token").fill(deployment.token)
    page.keyboard.press("Enter")
    expect(leaves(page)).to_have_text(["Likes tea"])


def test_a_revoked_token_clears_the_names_of_spaces_with_none_open(page, deployment, memory):
    memory.remember("Likes tea")
    deployment.fold()
    page.goto(f"{deployment.url}/#token={deployment.token}")
    expect(page.get_by_role("option", name="alice")).to_be_visible()

    deployment.treemem("token", "revoke", deployment.token)

    expect(page.get_by_role("alert")).to_contain_text("revoked")
    assert (page.evaluate("sessionStorage.length"), "alice" in page.content()) == (0, False)


def test_a_space_is_found_among_100_000_by_the_start_of_its_name(page, visit, deployment, memory):
    for name in ("陈静", "陈静 #2&x=+", "陈鹏"):
        memory.space(name).remember(f"of {name}")
    deployment.sql(
        "INSERT INTO spaces (space_id, tenant, name, counts, extracted, partition) SELECT gen_random_uuid(), "
        "'default', 'user-' || n, '{}', '{}', 0 FROM generate_series(100000, 199999) AS n"
    )
    visit()
    calls, options = [], page.get_by_role("listbox").get_by_role("option")
    page.on("request", lambda request: request.url.endswith("/spaces") and calls.append(request))
    picker = page.get_by_role("combobox", name="Space")

    picker.click()
    expect(options).to_have_count(50)
    picker.fill("user-19999")
    expect(options).to_have_text([f"user-19999{digit}" for digit in range(10)])
    picker.fill("nobody")
    expect(page.get_by_text("No space's name starts like that")).to_be_visible()
    picker.fill("陈静")
    expect(options).to_have_text(["陈静", "陈静 #2&x=+"])
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)

    expect(leaves(page)).to_have_text(["of 陈静 #2&x=+"])
    assert len(calls) == 4


def test_a_late_answer_for_one_space_is_not_shown_in_the_next(page, visit, deployment, memory):
    memory.remember("of alice")
    memory.space("bob").remember("of bob")
    cut_off_changes(page)
    visit("nobody")
    held = hold(page, "outline")
    for number, space in enumerate(["alice", "bob"], 1):
        page.goto(f"{deployment.url}/inspector#space={space}")
        wait(page, lambda: len(held) == number)  # noqa: B023

    held[1].continue_()
    expect(leaves(page)).to_have_text(["of bob"])
    with page.expect_request_finished(lambda request: request.url.endswith("/outline")):
        held[0].continue_()

    assert leaves(page).all_inner_texts() == ["of bob"]


def test_an_empty_a_forbidden_and_a_parked_space_each_say_so(page, visit, deployment):
    deployment.produce(cloud_event("stuck", content={"text": "before"}), cloud_event("stuck", version=99))
    visit("nobody", deployment.tokens.issue("default", {"nobody": ["read"], "stuck": ["read"]}))
    expect(region(page, "Tree")).to_contain_text("Nothing has been written to this space")

    page.goto(f"{deployment.url}/inspector#space=alice")
    expect(page.get_by_role("alert")).to_contain_text("This token may not read the space 'alice'")

    page.goto(f"{deployment.url}/inspector#space=stuck")
    expect(page.get_by_role("alert")).to_contain_text("The space is parked at")
    expect(leaves(page)).to_have_text(["before"])


def test_the_colours_follow_the_system(page, visit):
    visit()
    seen = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate(
            "(s => [s.color, s.backgroundColor])(getComputedStyle(document.documentElement))"
        )
        seen.append([int(colour[4:].split(",")[0]) > 128 for colour in colours])

    assert seen == [[False, True], [True, False]]
