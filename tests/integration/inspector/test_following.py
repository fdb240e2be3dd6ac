"""The page follows a space through `watch`, and says so when it cannot."""

import os
from base64 import b64encode
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.deployment import cloud_event, serving
from support.inspecting import (
    button,
    changed,
    go_to,
    hold,
    lead,
    leaves,
    region,
    row,
    search,
    stop_clock,
    wait,
)
from support.proxy import Proxy

pytestmark = pytest.mark.extras
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_the_baseline_stays_until_it_is_moved(page, visit, deployment, memory):
    memory.remember("At most 5000", task="laptops")
    memory.snapshot("laptops", "quotes")
    memory.remember("供应商乙", task="laptops")
    visit()
    button(page, "Snapshot laptops: quotes").click()
    expect(changed(page, "gone")).to_have_text(["供应商乙"])
    button(page, "Now").click()
    page.get_by_label("Only changes").check()
    expect(leaves(page)).to_have_text(["供应商乙"])

    deployment.keep_folding(extracting=True)
    assert memory.recall("5000")
    memory.settle()  # which appends the access
    assert "treemem.accessed.v1" in [event.type for event in memory.events()]
    memory.remember("供应商丙", task="laptops")
    expect(leaves(page)).to_have_text(["供应商乙", "供应商丙"])
    row(page, "供应商丙").click()
    button(page, "Forget").click()
    expect(row(page, "供应商丙")).to_contain_text("discarded")
    go_to(page, "soon")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(region(page, "Tree")).to_contain_text("Against event 2: 2 added")

    button(page, "Now").click()
    expect(leaves(page)).to_have_count(0)


def test_in_the_past_today_is_current_and_erased_text_goes(page, visit, deployment, memory):
    node = memory.remember("locker ZX91", key="locker", source="user")
    later = memory.remember("safe QQ77")
    visit()
    deployment.keep_folding()
    search(page, "locker")
    hits = page.get_by_role("list", name="Hits").get_by_role("button")
    hits.click()
    button(page, "Previous event").click()
    expect(changed(page, "gone")).to_have_text(["safe QQ77"])

    memory.update(node.id, "locker AB12")
    expect(lead(page)).to_have_text("locker AB12")
    expect(hits).to_have_text(["locker AB12"])
    expect(region(page, "Node").locator(".then .prose")).to_have_text("locker ZX91")
    expect(region(page, "Time travel")).to_contain_text("Event 1 of 3")

    button(page, "Correct").click()
    memory.erase(node.id)
    memory.erase(later.id)
    wait(page, lambda: not any(secret in page.content() for secret in ("ZX91", "AB12", "QQ77")))
    expect(lead(page)).to_have_text("Erased for good")
    expect(page.get_by_label("Corrected text")).to_have_value("")
    expect(region(page, "Time travel")).to_contain_text("Event 1 of 5")


def test_changes_come_from_the_stream_and_not_from_the_probe(page, visit, deployment, memory):
    memory.remember("first")
    hold(page, "watch")
    stop_clock(page)
    visit()
    header = page.get_by_role("banner")
    expect(header).to_contain_text("up to date")

    memory.remember("second")
    page.clock.run_for(1000)
    expect(header).to_contain_text("Partition 0: 1 event behind")
    deployment.fold()
    page.clock.run_for(1000)
    expect(header).to_contain_text("up to date")
    expect(leaves(page)).to_have_text(["first"])


def test_a_hidden_tab_gives_up_its_connection_and_catches_up_when_shown(page, visit, deployment, memory):
    memory.remember("first")
    with page.expect_response("**/v1/watch"):
        visit()

    with page.expect_event("requestfailed", lambda request: request.url.endswith("/watch")):
        page.evaluate(SET_HIDDEN, True)
    memory.remember("second")
    deployment.fold()
    page.evaluate(SET_HIDDEN, False)
    expect(changed(page, "added")).to_have_text(["second"])

    for number in range(7):  # more than a browser has connections, were the old streams left open
        memory.space(f"s{number}").remember(f"of s{number}")
        deployment.fold()
        with page.expect_response("**/v1/watch"):
            page.goto(f"{deployment.url}/inspector#space=s{number}")
        expect(leaves(page)).to_have_text([f"of s{number}"])


def test_a_paused_api_is_said_within_five_seconds(browser, deployment, memory):
    """The page's clock stands still but for the five seconds, so the machine's speed does not matter."""
    memory.remember("first")
    deployment.fold()
    with Proxy(urlsplit(deployment.url).port) as proxy, browser.new_page() as page:
        stop_clock(page)
        page.goto(f"http://127.0.0.1:{proxy.port}/#token={deployment.token}&space=alice")
        header = page.get_by_role("banner")
        expect(header).to_contain_text("up to date")
        expect(leaves(page)).to_have_text(["first"])

        proxy.freeze()
        memory.remember("second")
        deployment.fold()
        page.clock.run_for(5000)
        expect(header).to_contain_text("The API is not answering")

        proxy.thaw()
        page.clock.resume()
        expect(header).to_contain_text("up to date")
        expect(leaves(page)).to_have_text(["first", "second"])


def test_a_backlog_is_said_within_five_seconds_even_while_the_tree_loads(page, visit, deployment, memory):
    memory.remember("first")
    stop_clock(page)
    visit()
    header = page.get_by_role("banner")
    expect(header).to_contain_text("up to date")
    hold(page, "outline")  # as slow as the largest space
    button(page, "Now").click()

    deployment.produce(*(cloud_event("alice", content={"text": f"n{n}"}) for n in range(4000)))
    page.clock.run_for(2000)

    expect(header).to_contain_text("Partition 0: 4,000 events behind")


def test_when_the_api_comes_back_errors_clear_and_the_panels_reload(page, visit, deployment, memory):
    first = memory.remember("locker one", source="user")
    memory.remember("locker two")
    visit()
    row(page, "locker two").click()
    expect(button(page, "Forget")).to_be_enabled()

    page.route("**/v1/*", lambda call: call.abort())
    button(page, "Forget").click()
    expect(page.get_by_text("Forget failed. The API does not answer")).to_be_visible()
    row(page, "locker one").click()
    search(page, "locker")
    page.get_by_label("Budget").select_option("4000")
    button(page, "Previous event").click()
    for name in ("Tree", "Node", "Search", "Profile"):
        expect(region(page, name)).to_contain_text("The API does not answer")
    expect(page.get_by_role("banner")).to_contain_text("this page may be out of date")

    memory.update(first.id, "locker three")
    deployment.fold()
    page.unroute_all()

    expect(page.get_by_text("The API does not answer")).to_have_count(0)
    expect(page.get_by_role("banner")).to_contain_text("up to date")
    expect(region(page, "Time travel")).to_contain_text("Event 1 of 3")
    expect(lead(page)).to_have_text("locker three")
    for name in ("Search", "Profile"):
        expect(region(page, name)).to_contain_text("locker three")


class TestWithEncryption:
    @pytest.fixture
    def deployment(self, deploy, tmp_path):
        return deploy(master_key=b64encode(os.urandom(32)).decode(), keys=tmp_path / "keys")

    def test_the_past_is_shown_a_fact_is_corrected_and_a_destroyed_key_clears_the_page(
        self, page, visit, deployment, memory
    ):
        memory.remember("密码箱 ZX91", source="user")
        visit()
        deployment.keep_folding()
        row(page, "ZX91").click()
        button(page, "Correct").click()
        page.get_by_label("Corrected text").fill("密码箱 AB12")
        page.keyboard.press("Control+Enter")
        expect(leaves(page)).to_have_text(["密码箱 AB12"])
        search(page, "密码箱")
        button(page, "Previous event").click()
        expect(leaves(page)).to_have_text(["密码箱 ZX91"])

        deployment.treemem("key", "destroy", "--tenant", "default", "--yes")

        wait(page, lambda: "密码箱" not in page.content())
        expect(button(page, "Now")).to_have_attribute("aria-pressed", "true")

    def test_an_api_without_the_master_key_shows_today_and_says_why_it_can_do_no_more(
        self, browser, deployment, memory
    ):
        memory.remember("first")
        memory.remember("second")
        deployment.fold()
        with (
            deployment.runtime_with(master_key="", keys="") as runtime,
            serving(runtime) as url,
            browser.new_page() as page,
        ):
            page.goto(f"{url}/#token={deployment.token}&space=alice")
            row(page, "first").click()
            button(page, "Forget").click()
            expect(page.get_by_text("Forget failed.")).to_contain_text("TREEMEM_MASTER_KEY")
            button(page, "Previous event").click()
            expect(region(page, "Tree").get_by_role("alert")).to_contain_text("TREEMEM_MASTER_KEY")
            expect(leaves(page)).to_have_text(["first", "second"])
