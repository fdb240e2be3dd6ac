"""A public name is kept for ever, so none is added or dropped unless the manual says so too."""

import inspect
import pkgutil
import re

import httpx
from pydantic import BaseModel

import treemem
from support.local import ROOT
from treemem import Hit, Memory, Node, Policy, integrations

MANUAL = (ROOT / "docs/python.md").read_text()
CALLS = {name: call for name, call in inspect.getmembers(Memory, callable) if name[0] != "_"}
EXPORTED = """
    Answer AsyncClaim AsyncMemory AsyncReceipt AsyncWatch Change Claim ClaimStatus Conflict Context Entity
    Erasure EventRecord Finding Flag Halted Hit ImportReport InvalidInput KafkaSettings Memory Node NotFound
    Policy PolicyChange Position Receipt Recovery Relation Reversal Snapshot Step Task TracedNode TreememError
    Unauthorized Unavailable Watch
""".split()  # noqa: SIM905


def spelled(name, call):
    """As the manual has it: without defaults, and without what all writes or all reads take."""
    words = []
    for one in inspect.signature(call).parameters.values():
        if one.name not in ("self", "idempotency_key", "options"):
            words += ["*"] * (one.kind == one.KEYWORD_ONLY and "*" not in words)
            words.append("**" * (one.kind == one.VAR_KEYWORD) + one.name)
    return f"`{name}({', '.join(words)})`"


def test_the_package_exports_these_names_and_modules_alone():
    modules = [found.name for found in pkgutil.walk_packages(treemem.__path__, "treemem.", lambda _: None)]

    assert sorted(treemem.__all__) == EXPORTED
    assert {name for name in dir(treemem) if name[0] != "_"} == {*EXPORTED, "integrations"}
    assert [name.removeprefix(integrations.__name__) for name in modules if "._" not in name] == [
        "",
        ".chat",
        ".hermes",
        ".langgraph",
        ".openai_agents",
    ]


def test_the_manual_has_every_name_and_every_call_with_its_arguments():
    assert [name for name in EXPORTED if not re.search(f"`{name}[`(]", MANUAL)] == []
    assert [text for name, call in CALLS.items() if (text := spelled(name, call)) not in MANUAL] == []


def test_the_manual_has_every_field_of_every_result():
    for name in EXPORTED:
        if issubclass(kind := getattr(treemem, name), BaseModel) and kind is not Policy:
            (row,) = re.findall(rf"^\| `{name}` \|(.*)", MANUAL, re.MULTILINE)
            inherited = Node.model_fields if kind is Hit else ()
            assert [*inherited, *re.findall(r"`(\w+)`", row)] == list(kind.model_fields)


def test_the_manual_has_every_route_that_is_no_call(stack):
    routes = httpx.get(f"{stack.env['TREEMEM_URL']}/openapi.json").json()["paths"]
    named = re.findall(r"/v1/(\w+)", (ROOT / "docs/protocol.md").read_text())

    served = {route.removeprefix("/v1/") for route in routes if route.startswith("/v1/")}
    assert served - CALLS.keys() == set(named) - CALLS.keys()
