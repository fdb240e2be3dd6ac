"""The tree, the slider, a node's past, and search."""

import pytest
from playwright.sync_api import Error, expect

from support.inspecting import button, hold, leaves, region, row, search, wait

pytestmark = pytest.mark.extras

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=/planted onerror=alert(2)>",
    "\"'><svg onload=alert(3)><a href=javascript:alert(4)>",
    "'; drop table nodes; -- =1+1 ${alert(5)} &lt;",
    "__proto__",
    "\u202e汉字 <b>加粗</b> 😀",
]


def changed(page, kind):
    return page.locator(f"[data-change={kind}] .text")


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
        page.get_by_label("Go to a position or a time").fill(moment)
        page.keyboard.press("Enter")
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
