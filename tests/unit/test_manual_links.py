"""Checks that the manual's links work, and that it lists every page and command."""

import re

import pytest

from support.manual import PAGES
from treemem_cli.main import parser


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
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text())) == PAGES.keys() - {
        "README.md"
    }
