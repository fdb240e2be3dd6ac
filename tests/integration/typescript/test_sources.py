"""What can be checked of the TypeScript client without Node."""

import inspect
import json
import re

from pydantic.alias_generators import to_camel

from support.local import ROOT
from support.manual import blocks
from treemem import Memory
from treemem.integrations._chat import small_talk

PACKAGE = ROOT / "sdk/typescript"


def test_every_python_call_has_a_method():
    files = [PACKAGE / "src/memory.ts", *PACKAGE.glob("src/calls/*.ts")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    methods = re.findall(r"^  (?:async )?(\w+)\(", source, re.MULTILINE)

    calls = [name for name, _ in inspect.getmembers(Memory, callable) if name[0] != "_"]
    missing = [name for name in calls if to_camel(name) not in methods]
    assert missing == ["batch", "close", "embedded", "import_file"]


def test_both_clients_take_the_same_for_small_talk():
    source = (PACKAGE / "src/ai-sdk/small-talk.ts").read_text(encoding="utf-8")

    assert "".join(re.findall(r'^    "(.*)",$', source, re.MULTILINE)) == small_talk._SMALL_TALK.pattern
    assert f"MAX_CHARS = {small_talk._MAX_CHARS};" in source


def test_the_lock_file_names_no_download_address():
    packages = json.loads((PACKAGE / "package-lock.json").read_text())["packages"]

    assert packages and [name for name, package in packages.items() if "resolved" in package] == []


def test_the_manual_starts_with_the_example():
    _, program = (ROOT / "examples/typescript_client.mts").read_text().split("\n", 1)

    assert blocks("typescript.md", "ts")[0] == program
