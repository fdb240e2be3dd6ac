"""Runs the manual's examples."""

import json
import re
import sys

import pytest

from support.local import ROOT, run
from treemem_cli.main import parser
from treemem_core.settings import Settings
from treemem_services.tokens import Tokens

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
_EXAMPLE = re.compile(r"```python\n([^`]*)```\n\n```text\n([^`]*)```")


def blocks(name, language):
    return re.findall(rf"```{language}\n([^`]*)```", PAGES[name].read_text())


@pytest.fixture
def env(stack, space):
    """The examples name their spaces, so each test is a tenant of its own."""
    return stack.env | {"TREEMEM_TOKEN": Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue(space)}


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples_print_what_the_page_shows(env, name):
    examples = _EXAMPLE.findall(PAGES[name].read_text())

    assert len(examples) == len(blocks(name, "python"))
    for code, shown in examples:
        assert run([sys.executable, "-c", code], env).stdout == shown


def test_the_example_event_is_folded(deployment):
    deployment.produce(*map(json.loads, blocks("protocol.md", "json")))
    deployment.fold()

    assert deployment.memory("alice").get(key="drink").text == "Likes tea"


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    page = PAGES[name]
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append((file, anchor))

    assert broken == []


def test_the_readme_lists_every_page_and_the_manual_every_command():
    listed = re.findall(
        r"`([a-z-]+)`", "".join(re.findall(r"^\|[^|]*", PAGES["commands.md"].read_text(), re.M))
    )

    assert sorted(listed) == sorted(parser()._subparsers._group_actions[0].choices)
    assert set(re.findall(r"\(docs/(\w+\.md)", PAGES["README.md"].read_text())) == PAGES.keys() - {
        "README.md"
    }
