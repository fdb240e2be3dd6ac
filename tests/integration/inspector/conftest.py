import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from support.waiting import PATIENCE_SECONDS

OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def memory(deployment):
    return deployment.memory()


# Not for the whole session: while Playwright runs, this thread can start no event loop.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert program, "these tests need chromium on PATH; on Debian: apt-get install chromium fonts-noto-cjk"
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFF_THE_NETWORK)


@pytest.fixture
def page(browser, deployment):
    """Fails its test on a script's error, a dialog, a breach of the policy, or a request beyond the API."""
    url, faults = deployment.url, []
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(f"{url}/") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def visit(page, deployment):
    """Folds what was written, and opens a space."""

    def visit(space="alice", token=deployment.token):
        deployment.fold()
        page.goto(f"{deployment.url}/#{urlencode({'token': token, 'space': space})}")
        expect(page.get_by_role("tree")).to_have_attribute("aria-busy", "false")

    return visit
