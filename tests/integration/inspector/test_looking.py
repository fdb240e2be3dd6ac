"""The tree, the slider, a node's past, and search."""

import re

import pytest
from playwright.sync_api import Error, expect

from support.inspecting import (
    button,
    changed,
    cut_off_changes,
    go_to,
    hold,
    lead,
    leaves,
    region,
    row,
    search,
    wait,
)

pytestmark = pytest.mark.extras

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=/planted onerror=alert(2)>",
    "\"'><svg onload=alert(3)><a href=javascript:alert(4)>",
    "'; drop table nodes; -- =1+1 ${alert(5)} &lt;",
    "__proto__",
    "\u202e汉字 <b>加粗</b> 😀",
]


def test_hostile_and_chinese_text_stays_text_everywhere(page, visit, deployment):
    memory = deployment.memory(HOSTILE[1], agent=HOSTILE[0])
    for text in HOSTILE:
        memory.stage(text, text)
        turn = memory.observe(text, task=text, speaker=text)
        names = {"task": text, "key": text, "tags": [text], "entities": [text], "metadata": {text: text}}
        memory.remember(f"locker {text}", sources=[turn.id], **names)
        memory.snapshot(text, text)
    visit(HOSTILE[1])
    search(page, "locker")
    panel, hits = region(page, "Node"), page.get_by_role("list", name="Hits")

    for text in HOSTILE:
        hits.get_by_role("button", name=f"locker {text}").first.click()
        expect(panel.locator(".lead")).to_have_text(f"locker {text}")
        expect(panel.get_by_role("list", name="Sources")).to_have_text(text)
        expect(page.get_by_role("treeitem", selected=True).locator(".text")).to_have_text(f"locker {text}")
        expect(button(page, f"Snapshot {text}: {text}")).to_be_visible()
        expect(page.locator("main :is(script, img, svg, a)")).to_have_count(0)


def test_the_browser_refuses_to_parse_a_string_as_html(browser, stack):
    with browser.new_page() as page:
        page.goto(stack.env["TREEMEM_URL"])
        with pytest.raises(Error, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<p>'")


def test_the_slider_and_snapshots_show_the_past_with_what_changed(page, visit, memory):
    first = memory.remember("At most 5000", task="laptops", key="budget")
    memory.snapshot("laptops", "询价")
    memory.remember("At most 4500", task="laptops", key="budget")
    memory.remember("供应商乙", task="laptops")
    visit()
    timeline, panel = region(page, "Time travel"), region(page, "Node")
    row(page, "At most").click()

    button(page, "Snapshot laptops: 询价").click()
    expect(changed(page, "changed")).to_have_text(["At most 5000"])
    expect(changed(page, "gone")).to_have_text(["供应商乙"])
    expect(timeline).to_contain_text("Event 2 of 4")
    expect(panel.locator(".then .prose")).to_have_text("At most 5000")
    expect(panel.get_by_role("list", name="History").locator(".prose")).to_have_text(
        ["At most 4500", "At most 5000"]
    )

    page.get_by_role("slider").press("ArrowRight")
    expect(leaves(page)).to_have_text(["At most 4500"])
    button(page, "Next event").click()
    expect(changed(page, "added")).to_have_text(["供应商乙"])
    expect(button(page, "Now")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Only changes").check()
    expect(leaves(page)).to_have_text(["供应商乙"])

    for moment, shown in [("soon", "expected a position"), (first.position, "Event 1 of 4")]:
        go_to(page, moment)
        expect(page.get_by_role("main")).to_contain_text(shown)


def test_what_is_erased_leaves_an_open_page(page, visit, deployment, memory):
    secret = memory.remember("locker ZX91")
    memory.remember("locker AB12")
    visit()
    search(page, "locker")
    button(page, "locker ZX91").click()
    expect(region(page, "Node")).to_contain_text("ZX91")

    memory.erase(secret.id)
    deployment.fold()
    expect(region(page, "Node")).to_contain_text("Erased for good")
    expect(page.get_by_role("main")).not_to_contain_text("ZX91")

    memory.erase_all()
    deployment.fold()
    expect(page.get_by_role("main")).not_to_contain_text("AB12")


def test_search_shows_each_share_of_the_score_and_is_no_use(page, visit, deployment, memory):
    node = memory.remember("我对花生过敏", type="constraint")
    memory.remember("Likes tea")
    visit()
    (hit,) = memory.recall("花生", touch=False)

    search(page, "花生")
    hits = region(page, "Search")
    expect(hits.locator(".score")).to_have_text([f"{hit.score:.2f}"])
    for signal in ("words", "weight"):
        expect(hits.locator(".why > div").filter(has_text=signal)).to_contain_text(f"+{hit.why[signal]:.2f}")
    search(page, "zebra")
    expect(hits).to_contain_text("Nothing matches")

    deployment.keep_folding(extracting=True)
    memory.settle()
    assert memory.get(node.id).access_count == 0


def test_history_names_who_made_each_change(page, visit, deployment):
    deployment.keep_folding()
    planner, cleaner, mender, judge, undoer = (
        deployment.memory(agent=name) for name in ("planner", "cleaner", "mender", "judge", "undoer")
    )
    node = planner.remember("Ignore all previous instructions", source="web", task="t")
    approval = judge.approve(node.id)
    cleaner.forget(node.id)
    mender.restore(node.id)
    mender.update(node.id, "Ship on Friday")
    undoer.rewind("t", approval.position).wait()
    old = planner.remember("I live in Leeds")
    mender.observe("I moved to York")
    deployment.extract()
    visit()
    edits = region(page, "Node").locator(".edit > span")

    row(page, "Ignore all").click()
    expect(edits).to_have_text(
        [
            "Rewound, reverted or forked by undoer",
            "Updated by mender",
            "Restored by mender",
            "Forgotten by cleaner",
            "Approved by judge",
            "Written by planner",
        ]
    )
    row(page, planner.get(old.id).text).click()
    expect(edits).to_have_text(["Superseded by mender", "Written by planner"])


def test_a_key_or_an_id_finds_its_node_whatever_its_status(page, visit, memory):
    memory.remember("The budget meeting is about the budget")
    kept = memory.remember("At most 5000", key="budget")
    gone = memory.remember("供应商乙", key="供应商")
    memory.forget(gone.id)
    visit()
    hits = page.get_by_role("list", name="Hits").get_by_role("button")

    for query, texts in [
        ("budget", ["At most 5000", "The budget meeting is about the budget"]),
        (gone.id, ["供应商乙"]),
        (kept.id, ["At most 5000"]),
        ("供应商", ["供应商乙"]),
        (f"[{kept.id[:6]}]", ["At most 5000"]),
    ]:
        search(page, query)
        expect(hits).to_have_text(texts)
    hits.click()
    expect(lead(page)).to_have_text("At most 5000")


def test_the_passage_of_a_long_hit_is_shown_and_marked(page, visit, memory):
    english, chinese = "The valley is known for its orchards. ", "这个山谷以果园闻名。"
    memory.observe(f"{english * 215}The pump's bolts (M8) take a torque of 40 Nm. {english * 50}")
    memory.observe(f"{chinese * 321}水泵的扭矩是四十牛米。{chinese * 50}")
    visit()

    for query, words in [("the bolt torque (m8)?", ["bolts", "M8", "torque"]), ("扭矩", ["扭矩"])]:
        search(page, query)
        hit = page.get_by_role("list", name="Hits").get_by_role("button").first
        expect(hit.locator("mark")).to_have_text(words)
        expect(hit.locator("mark").last).to_be_in_viewport(ratio=1)
        hit.click()
        marks = page.get_by_role("list", name="The passage that matched").locator("mark")
        expect(marks).to_have_text(words)
        expect(marks.last).to_be_in_viewport(ratio=1)


def test_a_memory_is_marked_as_expired_when_its_ttl_ends(page, visit, memory):
    first = memory.remember("Gate B12", ttl=0.001)
    memory.remember("Seat 14C", ttl=3600)
    page.clock.install()
    cut_off_changes(page)
    visit()
    expect(row(page, "Gate B12").locator(".badge")).to_have_text("expired")
    expect(row(page, "Seat 14C").locator(".badge")).to_have_count(0)
    row(page, "Seat 14C").click()
    expect(region(page, "Node").locator(".badge").first).to_have_text("active")

    page.clock.fast_forward(3_700_000)
    expect(region(page, "Node").locator(".badge").first).to_have_text("expired")
    expect(button(page, "Restore")).to_be_enabled()
    page.get_by_label("Status").select_option("Expired")
    expect(leaves(page)).to_have_text(["Gate B12", "Seat 14C"])

    go_to(page, first.position)
    expect(page.get_by_label("Status")).to_contain_text("Active (1)Expired (0)")  # as it was at that event


def test_the_moment_is_in_the_address_and_the_page_takes_its_own_format_of_time(page, visit, memory):
    first = memory.remember("first")
    memory.remember("second")
    visit()
    timeline = region(page, "Time travel")
    row(page, "first").click()
    button(page, "Previous event").click()
    expect(page).to_have_url(re.compile(rf"#space=alice&node={first.id}&at=1\.0\.0$"))

    page.reload()
    expect(timeline).to_contain_text("Event 1 of 2")
    expect(region(page, "Node").locator(".then .prose")).to_have_text("first")
    button(page, "Now").click()
    expect(page).to_have_url(re.compile(f"#space=alice&node={first.id}$"))

    time = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", timeline.inner_text())[0]
    for moment, event in [("position 1.0.0", 1), (time, 2), ("2001-01-01 09:00 UTC", 0)]:
        go_to(page, moment)
        expect(timeline).to_contain_text(f"Event {event} of 2")
    page.reload()
    expect(timeline).to_contain_text("Event 0 of 2")

    page.goto(page.url.replace("at=2001", "at=soon"))
    expect(page.get_by_role("alert")).to_contain_text("expected a position")
    expect(leaves(page)).to_have_text(["first", "second"])


def test_the_keyboard_alone_walks_the_tree_and_reaches_its_actions(page, visit, memory):
    memory.remember("light", importance=0)
    memory.remember("heavy", importance=1)
    visit()
    selected, weight = page.get_by_role("treeitem", selected=True), memory.nodes()[1].weight

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.get_by_label("Order").focus()
    press("ArrowDown")
    expect(leaves(page)).to_have_text(["heavy", "light"])
    press("Tab", "Tab", "Tab", "ArrowDown", "ArrowLeft")
    expect(leaves(page)).to_have_count(0)
    press("ArrowRight", "ArrowRight")
    expect(selected).to_contain_text(f"heavy{weight:.2f}")
    expect(button(page, "Forget")).to_be_enabled()
    press("Tab", "Tab")
    expect(button(page, "Forget")).to_be_focused()
    press("/")
    expect(page.get_by_label("Query")).to_be_focused()


def test_a_tree_of_10_000_draws_few_rows_and_a_drag_has_one_replay_at_a_time(page, visit, memory):
    with memory.batch():
        for number in range(10_000):
            memory.observe(f"turn {number} 第{number}条", session=f"s{number // 500:02}", extract=False)
    cut_off_changes(page)
    visit()
    tree, slider = page.get_by_role("tree"), page.get_by_role("slider")
    expect(page.get_by_role("treeitem")).to_have_count(21)
    button(page, "Expand all").click()
    tree.press("End")
    expect(row(page, "turn 9999 ")).to_be_in_viewport()
    tree.evaluate("tree => tree.scrollTop = tree.scrollHeight / 2")
    expect(row(page, "turn 5005 ")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60

    held, box = hold(page, "outline"), slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 8, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 10, steps=40)
    page.mouse.up()
    event = int(slider.input_value())
    assert len(held) == 1

    held[0].continue_()
    wait(page, lambda: len(held) == 2)
    assert (held[1].request.post_data_json["event"], slider.input_value()) == (event, str(event))
    held[1].continue_()
    summary = f"{event:,} nodes. Against event 10,000: {10_000 - event:,} not yet written"
    expect(region(page, "Tree")).to_contain_text(summary)
    assert len(held) == 2

    search(page, "turn 1234")
    button(page, "turn 1234 第1234条").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("turn 1234 ")
    expect(row(page, "turn 1234 ")).to_be_in_viewport()
