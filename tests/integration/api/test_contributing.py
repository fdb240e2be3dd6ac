"""The examples in docs/contributing.md work from the client to the store."""

import asyncio
import io

import httpx
import pytest

from support.guide import BLOCKS, commented_event, run_block
from treemem import AsyncMemory, Conflict, InvalidInput, Memory
from treemem._blocking import _blocking
from treemem_core.store import queries
from treemem_schemas.api import nodes as node_models
from treemem_services.api.context import v1_router
from treemem_services.api.routes import nodes as node_routes

CARD = "4111 1111 1111 1111"


@pytest.fixture
def comment_call(monkeypatch):
    with commented_event():
        monkeypatch.setattr(AsyncMemory, "comment", run_block("sdk/treemem/_writes.py")["comment"], False)
        monkeypatch.setattr(Memory, "comment", _blocking(AsyncMemory.comment), False)
        yield


def history_of(memory):
    memory.export(output := io.BytesIO(), "history")
    return output.getvalue()


def test_a_new_event_type_gets_a_route_masking_limits_import_and_erasure(comment_call, deploy, tmp_path):
    deployment = deploy().keep_folding()
    alice, copy = deployment.memory("alice"), deployment.memory("copy")
    node = alice.remember("Likes tea")
    reply = httpx.post(
        f"{deployment.url}/v1/comment",
        json={"space": "alice", "id": node.id, "comment": "first"},
        headers={"Authorization": f"Bearer {deployment.token}"},
        timeout=120,
    )
    with pytest.raises(Conflict):
        alice.comment(node.id, "stale", seen=node.position).wait()
    with pytest.raises(InvalidInput, match="TREEMEM_MAX_MEMORY_BYTES"):
        alice.comment(node.id, "x" * 20_000)
    alice.comment(node.id, f"paid with {CARD}", seen=reply.raise_for_status().json()["position"]).wait()

    (tmp_path / "alice.jsonl").write_bytes(history_of(alice))
    copy.import_file(tmp_path / "alice.jsonl")

    # The last comment applies in the copy only if its `seen` was translated to the new, later positions.
    comment = deployment.tree("copy").nodes[node.id].content["comment"]
    assert comment.startswith("paid with") and CARD not in comment
    alice.erase(node.id).wait()
    assert b"paid with" not in history_of(alice)


def test_a_new_read_route_takes_four_files(deploy, monkeypatch):
    name, sql = BLOCKS["core/treemem_core/store/sql/reads.sql"].removeprefix("-- name: ").split("\n", 1)
    monkeypatch.setitem(queries._queries_by_name(), name, sql)
    monkeypatch.setattr(
        node_models, "Pinned", run_block("schemas/treemem_schemas/api/nodes.py")["Pinned"], False
    )
    monkeypatch.setattr(node_routes, "router", v1_router())
    run_block("services/treemem_services/api/routes/nodes.py")
    monkeypatch.setattr(AsyncMemory, "pinned", run_block("sdk/treemem/_reads.py")["pinned"], False)
    deployment = deploy().keep_folding()

    async def pinned_texts():
        async with AsyncMemory("alice", deployment.url, deployment.token, timeout=120) as memory:
            await memory.remember("Likes tea")
            await memory.remember("Allergic to nuts", pinned=True)
            return [node.text for node in await memory.pinned()]

    assert asyncio.run(pinned_texts()) == ["Allergic to nuts"]
