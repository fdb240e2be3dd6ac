"""Reads the code blocks of the manual's pages."""

import re
from itertools import pairwise

from support.local import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def _fenced_blocks(name):
    return re.findall(r"^```(\w*)\n(.*?)^```$", PAGES[name].read_text(), re.MULTILINE | re.DOTALL)


def blocks(name, language):
    """Returns the code of each of a page's blocks in this language."""
    return [code for tag, code in _fenced_blocks(name) if tag == language]


def python_examples(name):
    """Returns each Python program of a page, with the output that the page shows after it."""
    return [
        (code, shown)
        for (tag, code), (next_tag, shown) in pairwise(_fenced_blocks(name))
        if (tag, next_tag) == ("python", "text")
    ]
