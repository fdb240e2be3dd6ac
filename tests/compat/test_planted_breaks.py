"""Each check of a surface reports a break that is planted in it, and lets an addition pass."""

import os
from argparse import ArgumentParser
from copy import deepcopy
from dataclasses import make_dataclass
from typing import Literal

import pytest
from pydantic import create_model

from compat.comparing import lost
from compat.release import RELEASES
from compat.surfaces import commands, metrics, python, routes, settings

GONE = object()


def assert_reports(found, expected):
    """`expected` is a part of what the check must say, or None if it must say nothing."""
    if expected is None:
        assert found == []
    else:
        assert expected in "\n".join(found)


async def recall_later(self, query, limit=10, *, task=None): ...


@pytest.mark.parametrize(
    ("recall", "expected"),
    [
        (lambda self, query, limit=10, *, task=None, language=None: None, None),
        (lambda self, query="", limit=10, task=None: None, None),
        (lambda self, query, limit=5, *, task=None: None, "limit/default was '10' and is '5'"),
        (lambda self, query, *, limit=10, task=None: None, "limit/position is gone"),
        (lambda self, query, task=None, limit=10: None, "limit/position was 1 and is 2"),
        (lambda self, query, /, limit=10, *, task=None: None, "query/by_name is gone"),
        (lambda self, text, limit=10, *, task=None: None, "query is gone"),
        (lambda self, query, limit=10, *, task=None, language: None, "language is now required"),
        (recall_later, "is 'coroutine function'"),
        (GONE, "Client.recall is gone"),
    ],
)
def test_a_change_to_a_method(recall, expected):
    def described(module, method):
        members = {} if method is GONE else {"recall": method}
        return {"Client": python.describe_object(type("Client", (), members | {"__module__": module}))}

    old = described("treemem._client", lambda self, query, limit=10, *, task=None: None)

    assert_reports(python.breaks(old, described("treemem._renamed", recall)), expected)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"text": str, "state": Literal["open", "done"], "added": int}, None),
        ({"state": Literal["open", "done"]}, "text is gone"),
        (
            {"text": str | None, "state": Literal["open", "done"]},
            "text was of type string and is of type null",
        ),
        ({"text": str, "state": Literal["open", "done", "paused"]}, "may now be 'paused'"),
    ],
)
def test_a_change_to_a_result(fields, expected):
    old = python.describe_object(create_model("Result", text=str, state=Literal["open", "done"]))
    new = python.describe_object(create_model("Result", **fields))

    assert_reports(python.breaks({"Result": old}, {"Result": new}), expected)


@pytest.mark.parametrize(
    ("place", "value", "expected"),
    [
        ("paths /v1/new", {"post": {"responses": {}}}, None),
        ("components schemas Recall properties language", {"type": "string"}, None),
        ("components schemas Recall properties limit maximum", 5000, None),
        ("components schemas Hit properties language", {"type": "string"}, None),
        ("components schemas Observe properties role enum", lambda old: [*old, "narrator"], None),
        ("paths /v1/recall", GONE, "POST /v1/recall is gone"),
        ("paths /healthz get security", [{"HTTPBearer": []}], "GET /healthz security"),
        (
            "paths /v1/recall post parameters",
            [{"in": "query", "name": "v", "required": True, "schema": {}}],
            "query v is now required",
        ),
        ("components schemas Recall properties decay", GONE, "decay is gone"),
        ("components schemas Recall properties limit default", 5, "limit/default was 10 and is 5"),
        ("components schemas Recall properties limit maximum", 100, "limit has another maximum"),
        ("components schemas Recall required", lambda old: [*old, "task"], "task is now required"),
        ("components schemas Observe properties role enum", ["user"], "no longer takes 'assistant'"),
        ("components schemas Hit properties score", GONE, "score is gone"),
        ("components schemas Hit required", [], "score may now be missing"),
        ("components schemas Task properties status enum", lambda old: [*old, "paused"], "now be 'paused'"),
        ("components schemas Task properties status enum", GONE, "may now be 'any other value'"),
    ],
)
def test_a_change_to_a_route(place, value, expected):
    old = RELEASES[0].load("openapi")
    new = parent = deepcopy(old)
    *path, last = place.split()
    for name in path:
        parent = parent[name]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value(parent[last]) if callable(value) else value

    assert_reports(routes.breaks(old, new), expected)


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("log", {"--colour": {}}, None),
        ("log", {"--format": {"choices": ["json", "text", "csv"], "dest": "renamed"}}, None),
        ("events", {}, "treemem log is gone"),
        ("log", {"--limit": GONE}, "--limit is gone"),
        ("log", {"--limit": {"type": int, "default": 5}}, "--limit/default was 10 and is 5"),
        ("log", {"--limit": {"action": "store_true"}}, "--limit/nargs"),
        ("log", {"--format": {"choices": ["json"]}}, "--format/takes/text is gone"),
        ("log", {"--tenant": {"required": True}}, "--tenant is now required"),
    ],
)
def test_a_change_to_a_command(name, changes, expected):
    def described(name, flags):
        parser = ArgumentParser()
        command = parser.add_subparsers().add_parser(name)
        for flag, options in flags.items():
            if options is not GONE:
                command.add_argument(flag, **options)
        return commands.describe_parser(parser, "treemem")

    flags = {"--limit": {"type": int, "default": 10}, "--format": {"choices": ["json", "text"]}}

    assert_reports(commands.breaks(described("log", flags), described(name, flags | changes)), expected)


@pytest.mark.parametrize(
    ("field", "variable", "default", "expected"),
    [
        ("renamed_field", "TREEMEM_PARTITIONS", 16, None),
        ("partitions", "TREEMEM_PARTITIONS", 8, "16 -> 23 is gone"),
        ("partitions", "TREEMEM_PARTITION_COUNT", 16, "16 -> 23 is gone"),
    ],
)
def test_a_change_to_a_setting(field, variable, default, expected):
    def described(field, variable, default):
        holder = make_dataclass("Settings", [field])
        probes = [("PARTITIONS", "23", {})]
        return settings.describe(lambda: holder(int(os.environ.get(variable, default))), probes)

    old = described("partitions", "TREEMEM_PARTITIONS", 16)

    assert_reports(lost(old, described(field, variable, default)), expected)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("} 3\n", "} 3\n# TYPE treemem_edges gauge\ntreemem_edges 1\n", None),
        ("treemem_nodes", "treemem_memories", "treemem_nodes is gone"),
        ("gauge", "untyped", "type was 'gauge'"),
        ("status=", "state=", "labels/status is gone"),
    ],
)
def test_a_change_to_a_metric(before, after, expected):
    old = '# TYPE treemem_nodes gauge\ntreemem_nodes{status="active"} 3\n'
    new = old.replace(before, after)

    assert_reports(metrics.breaks(metrics.describe_text(old), metrics.describe_text(new)), expected)
