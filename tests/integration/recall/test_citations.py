"""A context cites its nodes briefly, and every call that takes an id takes such a citation."""

import re
from itertools import count

import httpx
import pytest

from treemem import NotFound
from treemem_schemas import ids


def citations(context):
    return re.findall(r"\[(\w+)\]$", context.text, re.MULTILINE)


def test_every_call_that_takes_an_id_takes_a_citation(connect, route):
    memory = connect(**route)
    tea = memory.remember("Likes tea", key="drink")
    (cited,) = citations(memory.context("tea"))

    assert (cited, memory.get(cited).id, memory.get(f"[{cited}]").id) == (tea.id[:6], tea.id, tea.id)
    assert memory.get(f" [notes.md, p. 2: {cited.upper()}]").id == tea.id
    for receipt in (
        memory.update(cited, "Likes green tea"),
        memory.feedback(cited, "useful"),
        memory.forget(cited),
        memory.restore(cited),
    ):
        assert (receipt.id, receipt.wait()) == (tea.id, "applied")
    assert memory.history(cited)[0].text == "Likes tea"
    assert memory.get(memory.remember("Buy sencha", sources=[cited]).id).sources == [tea.id]
    memory.erase(cited).wait()
    assert memory.get(tea.id).status == "erased"
    with pytest.raises(NotFound):
        memory.forget("abcdef").wait()


def test_a_route_takes_a_citation_from_a_token_that_cannot_read_but_not_from_another_tenant(deployment):
    tea = deployment.memory().remember("Likes tea")
    deployment.fold()

    def post(route, tenant, **body):
        headers = {"Authorization": f"Bearer {deployment.tokens.issue(tenant, {'*': ['write']})}"}
        return httpx.post(f"{deployment.url}/v1/{route}", json={"space": "alice"} | body, headers=headers)

    assert post("resolve", "acme", ids=[tea.id[:6]]).json()["items"] == [tea.id[:6]]
    assert post("remember", "default", text="Buy sencha", sources=[tea.id[:6]]).status_code == 200
    assert post("erase", "default", id=tea.id[:6]).status_code == 403
    assert post("forget", "default", id=tea.id[:6]).json()["id"] == tea.id


def test_a_citation_keeps_its_meaning_when_a_later_id_begins_alike(deployment):
    keys = {}
    for key in map(str, count()):
        if (older := keys.setdefault(ids.keyed_id("profile", key)[:6], key)) != key:
            break
    memory = deployment.memory()
    first, second = memory.remember("Likes tea", key=older), memory.remember("Brews tea daily", key=key)
    deployment.fold()

    assert sorted(citations(memory.context("tea")), key=len) == [first.id[:6], second.id]
    assert memory.get(second.id[:6]).id == first.id
