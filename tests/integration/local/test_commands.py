import io
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from support.local import TREEMEM, run, treemem
from treemem_cli.main import main, parser


@pytest.fixture
def shell(stack, space, monkeypatch, capsys):
    """Runs a command on a space, in this process, and returns what it printed."""
    for name, value in stack.env.items():
        monkeypatch.setenv(name, value)

    def shell(command, *arguments, status=0):
        assert main([command, "--space", space, *arguments]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return shell


def test_a_space_is_written_and_read_from_the_shell(shell):
    written = json.loads(
        shell("remember", "--type", "constraint", "--task", "采购", "--json", "预算5000元以内")
    )

    assert "预算5000元以内" in shell("recall", "预算")
    assert "words " in shell("recall", "--why", "--also", "other", "预算")
    assert "## 约束\n- 预算5000元以内" in shell("resume", "采购")
    assert shell("log").startswith(written["position"])
    assert [hit["id"] for hit in json.loads(shell("recall", "--json", "预算"))] == [written["id"]]
    assert json.loads(shell("resume", "--json", "采购"))["read"] == 1


def test_a_memory_comes_from_standard_input_if_that_is_utf_8(shell, memory, monkeypatch):
    def piped(encoding, **expected):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("喝茶\r\n".encode(encoding))))
        return shell("remember", "-", **expected)

    piped("utf-8-sig")

    assert "not UTF-8" in piped("gbk", status=1)
    assert [node.text for node in memory.nodes(after="latest")] == ["喝茶"]


def test_a_memory_cannot_steer_the_terminal(shell):
    shell("remember", "--task", "t", "red \x1b[31m alert")

    assert "\x1b" not in shell("recall", "alert") + shell("resume", "t")


@pytest.mark.parametrize(
    ("command", "variables", "cause"),
    [
        ("recall --space a b", {}, "set TREEMEM_URL"),
        ("worker", {}, "TREEMEM_KAFKA is not set"),
        ("worker --queues fold,wash", {}, "there is no queue 'wash'"),
        ("dispatcher", {"KAFKA": "127.0.0.1:1"}, "TREEMEM_DATABASE_URL is not set"),
        ("migrate", {"SCHEMA": "public"}, "TREEMEM_SCHEMA must name a schema for treemem alone"),
        ("api", {"KAFKA": "127.0.0.1:1", "KAFKA_SECURITY_PROTOCOL": "SASL_SSL"}, "SASL_USERNAME"),
        ("token create --tenant a", {"SECRET": "short"}, "at least 32 characters"),
        (
            "token create --tenant a --grant *=fly",
            {"SECRET": "x" * 32},
            "'read', 'append', 'write' or 'erase'",
        ),
        ("replay --space a --to soon", {}, "--to: expected a position"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(command, variables, cause):
    done = treemem(*command.split(), env={f"TREEMEM_{n}": value for n, value in variables.items()}, status=1)

    (line,) = done.stderr.splitlines()
    assert line.startswith("treemem: ")
    assert cause in line


def test_tree_draws_branches_and_nodes_heaviest_first(shell, memory):
    memory.remember("At most 5000", "constraint", task="a/b")
    memory.stage("a/b", "比价")
    for name in "AB":
        memory.remember(f"Supplier {name}\n\x1b[31m", "result", task="a/b", importance=0.5 * (name == "B"))
    tea = memory.remember("Likes tea")
    memory.forget(tea.id)

    assert shell("tree", "--limit", "1").splitlines()[1:] == [
        "└── tasks/  0.85",
        "    └── a/b/  0.85",
        "        ├── ████░ 0.85  constraint: At most 5000",
        "        └── 比价/  0.73  current stage",
        "            ├── ████░ 0.73  result: Supplier B \\x1b[31m",
        "            └── … and 1 more",
    ]
    assert "fact, discarded: Likes tea" in shell("tree", "--all")
    assert json.loads(shell("tree", "--json", "--as-of", tea.position))["branches"].keys() == {
        "tasks",
        "profile",
    }
    assert "no task 'c'" in shell("tree", "--task", "c", status=1)


def test_log_follows_new_events_until_it_is_interrupted(stack, memory):
    written = [memory.remember("old", key="k", type="result")]
    command = [*TREEMEM, "log", "--space", memory.name, "--follow", "--json"]
    with subprocess.Popen(command, env=os.environ | stack.env, stdout=subprocess.PIPE) as following:
        try:
            seen = []
            for _ in range(3):
                seen.append(json.loads(following.stdout.readline())["position"])
                written.append(memory.stage("t", "next"))
        finally:
            following.terminate()

    assert seen == [receipt.position for receipt in written[:3]]


def commands(top):
    for action in top._subparsers._group_actions if top._subparsers else ():
        for command in action.choices.values():
            yield from commands(command) if command._subparsers else [command]


def test_every_command_s_help_has_examples_that_parse():
    top = parser()
    for command in commands(top):
        examples = [re.split(" [<>|] ", line)[0] for line in command.epilog.splitlines()[1:]]

        assert examples
        for example in examples:
            assert top.parse_args(shlex.split(example)[1:]).run == command.get_default("run")


def test_help_loads_no_slow_library_and_a_wrong_option_gets_one_line():
    imports = run([sys.executable, "-X", "importtime", "-m", "treemem_cli", "--help"]).stderr

    assert not {"pydantic", "httpx", "kafka", "numpy", "rich"} & set(imports.split())
    assert treemem("recall", "tea", status=2).stderr == (
        "treemem: the following arguments are required: --space; `treemem recall --help` has examples\n"
    )
