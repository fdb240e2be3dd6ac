"""Runs the manual's examples."""

import json
import sys

import pytest

from support.local import run
from support.manual import PAGES, blocks, python_examples
from treemem_core.settings import Settings
from treemem_services.tokens import Tokens


@pytest.fixture
def env(stack, space):
    """Gives each test a tenant of its own, because the examples name their spaces.

    `Memory.embedded` finds the shared stack through `TREEMEM_DIR`, and joins it as the default tenant.
    """
    return stack.env | {"TREEMEM_TOKEN": Tokens(Settings(secret=stack.env["TREEMEM_SECRET"])).issue(space)}


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if "```python" in page.read_text()])
def test_python_examples_print_what_the_page_shows(env, name):
    examples = python_examples(name)

    assert len(examples) == PAGES[name].read_text().count("```python")
    for code, shown in examples:
        assert run([sys.executable, "-c", code], env).stdout == shown


def test_the_example_event_is_folded(deployment):
    deployment.produce(*map(json.loads, blocks("protocol.md", "json")))
    deployment.fold()

    assert deployment.memory("alice").get(key="drink").text == "Likes tea"
