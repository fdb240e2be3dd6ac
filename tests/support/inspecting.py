"""The parts of the inspector's page, as a user finds them."""

from support.waiting import until


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(page, text):
    return page.get_by_role("treeitem").filter(has_text=text)


def leaves(page):
    return page.locator("[role=treeitem] .text")


def changed(page, kind):
    return page.locator(f"[data-change={kind}] .text")


def lead(page):
    """The selected node's text."""
    return region(page, "Node").locator(".lead")


def go_to(page, moment):
    page.get_by_label("Go to a position or a time").fill(moment)
    page.keyboard.press("Enter")


def search(page, query):
    page.get_by_label("Query").fill(query)
    page.keyboard.press("Enter")


def cut_off_changes(page):
    """Keeps the page from loading anything by itself. Call it before the page opens."""
    hold(page, "watch")
    hold(page, "lag")


def stop_clock(page):
    """From now on the page's timers run only in `page.clock.run_for`."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)


def hold(page, route):
    """Keeps the page's calls of a route from the API. The list's `continue_()` lets each go."""
    held = []
    page.route(f"**/v1/{route}", lambda call: held.append(call))
    return held


def wait(page, condition):
    """Playwright delivers its events only while it is being called."""
    return until(lambda: page.evaluate("0") or condition())
