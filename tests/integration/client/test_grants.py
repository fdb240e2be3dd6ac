"""A client keeps to its token's grants, whether it writes through the API or straight to Kafka."""

import asyncio
import io
import time

import jwt
import pytest

from treemem import AsyncMemory, Memory, Unauthorized


@pytest.fixture
def issue(stack):
    """Signs a token like the stack's own, but with these grants and claims."""
    claims = jwt.decode(stack.env["TREEMEM_TOKEN"], options={"verify_signature": False})

    def issue(grants, **changes):
        return jwt.encode(claims | {"grants": grants} | changes, stack.env["TREEMEM_SECRET"], "HS256")

    return issue


def write_in_a_batch(memory):
    with memory.batch():
        memory.remember("first")
        memory.remember("second")


WRITES = {
    "remember": lambda memory: memory.remember("x"),
    "messages": lambda memory: memory.observe_messages([{"role": "user", "content": "x"}]),
    "claim": lambda memory: memory.claim("task", "key"),
    "batch": write_in_a_batch,
    "import": lambda memory: memory.import_file(io.BytesIO(b"text\nx\n")),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_token_that_may_not_write_writes_nothing(connect, issue, route, space, write):
    for token, cause in [
        (issue({"*": ["read"]}), f"may not write the space '{space}'"),
        (issue({"*": ["read", "erase"]}), "may not write"),
        (issue({"other-*": ["write"], "*": ["read"]}), "may not write"),
        (issue({"*": ["read", "write"]}, exp=1), "has expired"),
    ]:
        with pytest.raises(Unauthorized, match=cause):
            write(connect(token=token, **route))

    assert connect().events(after="latest") == []


def test_erasing_takes_the_erase_scope_and_no_other(connect, issue, route):
    writer = connect(token=issue({"space-*": ["write"]}), **route)
    node_id = writer.remember("x").id

    for erase in (lambda: writer.erase(node_id), writer.erase_all):
        with pytest.raises(Unauthorized, match="may not erase"):
            erase()
    assert [node.text for node in connect().nodes(after="latest")] == ["x"]
    connect(token=issue({"space-*": ["erase"]}), **route).erase(node_id)
    assert connect().nodes(after="latest") == []


def test_one_forbidden_write_stops_its_whole_batch(connect, issue, route, space):
    memory = connect(token=issue({space: ["read", "write"]}), **route)
    memory.remember("before")

    with pytest.raises(Unauthorized, match="may not write"), memory.batch():
        memory.remember("allowed")
        memory.space(f"{space}-other").remember("forbidden")

    assert [node.text for node in memory.nodes(after="latest")] == ["before"]
    assert connect(f"{space}-other").events(after="latest") == []


def test_a_full_chunk_is_checked_before_it_leaves(connect, issue, route, space, monkeypatch):
    monkeypatch.setattr("treemem._outbox.MAX_CHUNK_EVENTS", 2)
    memory = connect(token=issue({space: ["write"]}), **route)
    memory.remember("connects to the broker")

    with pytest.raises(Unauthorized, match="may not write"), memory.batch():
        for number in range(5):
            memory.space(f"{space}-other").remember(f"note {number}")

    assert connect(f"{space}-other").events(after="latest") == []


def test_a_token_is_of_one_tenant_and_one_agent(connect, issue, route):
    token = issue({"*": ["read", "write"]}, agent="ana")

    for other in ({"agent": "bob"}, {"tenant": "acme"}):
        with pytest.raises(Unauthorized, match="this token is of the"):
            connect(token=token, **other, **route).remember("x")
    connect(token=token, **route).remember("x")

    assert [event.agent for event in connect().events(after="latest")] == ["ana"]


@pytest.mark.kafka
def test_a_token_that_expires_stops_a_client_that_is_running(stack, connect, issue, monkeypatch):
    expiry = time.time() + 3600
    memory = connect(token=issue({"*": ["write"]}, exp=expiry), kafka=stack.env["TREEMEM_KAFKA"])
    memory.remember("in time")

    with monkeypatch.context() as patch, pytest.raises(Unauthorized, match="has expired"):
        patch.setattr("time.time", lambda: expiry + 1)
        memory.remember("too late")


def test_the_asynchronous_client_keeps_to_its_grants_too(stack, issue, route, space):
    async def write():
        async with AsyncMemory(space, **stack.client | route | {"token": issue({"*": ["read"]})}) as memory:
            await memory.remember("x")

    with pytest.raises(Unauthorized, match="may not write"):
        asyncio.run(write())


@pytest.mark.kafka
def test_a_client_without_a_token_writes_straight_to_kafka(stack, connect, space):
    with Memory(space, kafka=stack.env["TREEMEM_KAFKA"]) as memory:
        memory.remember("x")

    assert [node.text for node in connect().nodes(after="latest")] == ["x"]
