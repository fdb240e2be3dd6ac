import io
import json
import sys

import pytest

from support.local import treemem
from treemem_cli.main import main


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
        ("token create --tenant a --grant *=fly", {"SECRET": "x" * 32}, "'read', 'write' or 'erase'"),
        ("replay --space a --to soon", {}, "--to: expected a position"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(command, variables, cause):
    done = treemem(*command.split(), env={f"TREEMEM_{n}": value for n, value in variables.items()}, status=1)

    (line,) = done.stderr.splitlines()
    assert line.startswith("treemem: ")
    assert cause in line
