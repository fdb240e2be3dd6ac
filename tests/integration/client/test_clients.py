import asyncio
import gc
import inspect
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.local import run
from support.waiting import until
from treemem import AsyncMemory, InvalidInput, Memory, Unauthorized, Unavailable
from treemem_infra.stack import free_port


def calls(client):
    return {name: call for name, call in inspect.getmembers(client, callable) if name[0] != "_"}


def test_every_call_has_an_asynchronous_twin_and_a_route(stack):
    routes = httpx.get(f"{stack.env['TREEMEM_URL']}/openapi.json").json()["paths"]

    def parameters(client):
        return {name: list(inspect.signature(call).parameters) for name, call in calls(client).items()}

    assert parameters(Memory) == parameters(AsyncMemory)
    assert {name for name in calls(Memory) if f"/v1/{name}" not in routes} == {
        "batch",
        "close",
        "embedded",
        "space",
    }


def test_each_coroutine_has_its_own_batch(stack, space, route):
    async def write(memory, text, hold):
        async with memory.batch():
            receipt = await memory.remember(text)
            await hold.wait()
        return await receipt.wait()

    async def main():
        async with AsyncMemory(space, **stack.client | route) as memory:
            holds = {"slow": asyncio.Event(), "quick": asyncio.Event()}
            slow, quick = (asyncio.create_task(write(memory, *held)) for held in holds.items())
            holds["quick"].set()
            assert await quick == "applied"
            assert [node.text for node in await memory.nodes(after="latest")] == ["quick"]
            holds["slow"].set()
            assert await slow == "applied"

    asyncio.run(main())


def test_an_asynchronous_claim_is_won_and_completed(stack, space, route):
    async def main():
        async with AsyncMemory(space, **stack.client | route) as memory:
            claim = await memory.claim("buy", "order")
            await claim.complete(7)
            return claim.won, claim.state, claim.result

    assert asyncio.run(main()) == (True, "completed", 7)


def test_the_blocking_client_works_inside_an_event_loop(memory):
    async def main():
        return memory.remember("from a notebook").wait()

    assert asyncio.run(main()) == "applied"


def test_threads_share_one_client(connect, route):
    memory = connect(**route)

    def write_and_read(number):
        return memory.get(memory.remember(str(number)).id).text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write_and_read, range(40))) == list(map(str, range(40)))


def test_a_client_goes_on_in_both_halves_of_a_fork(stack, memory, route):
    program = f"""
import os
from treemem import Memory
memory = Memory({memory.name!r}, **{route!r})
memory.remember("before").wait()
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
memory.remember("parent" if child else "child").wait()
"""
    run([sys.executable, "-c", program], stack.env)

    assert [node.text for node in memory.nodes()] == ["before", "child", "parent"]


def test_a_client_that_is_dropped_unclosed_leaves_no_thread(stack, space, route):
    before = set(sys._current_frames())
    Memory(space, **stack.client | route | {"timeout": 5}).remember("note")

    def gone():
        gc.collect()
        return sys._current_frames().keys() <= before

    assert until(gone)


def test_closing_a_handle_or_a_client_does_not_break_the_other(connect, route):
    memory = connect(**route)
    with memory.space(f"{memory.name}-2") as handle:
        handle.remember("first")
    memory.close()

    assert handle.remember("second").wait() == "applied"


@pytest.mark.parametrize("timeout", [0.0001, 0.3])
@pytest.mark.parametrize(("argument", "form"), [("url", "http://127.0.0.1:{}"), ("kafka", "127.0.0.1:{}")])
def test_a_server_that_is_not_there_is_named(connect, argument, form, timeout):
    address = form.format(free_port())

    with pytest.raises(Unavailable, match=address):
        connect(timeout=timeout, **{argument: address}).remember("note")


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"url": None}, InvalidInput, "set TREEMEM_URL"),
        ({"url": "localhost:8420"}, InvalidInput, "url: must look like http://host:port"),
        ({"kafka": "kafka://broker"}, InvalidInput, "host:port"),
        ({"token": None}, Unauthorized, "set TREEMEM_TOKEN"),
        ({"token": "sk-123"}, Unauthorized, "not a treemem token"),
        ({"tenant": "acme"}, Unauthorized, "of the tenant 'default', not 'acme'"),
        ({"name": ""}, InvalidInput, "space: .* at least 1 character"),
    ],
)
def test_a_wrong_setting_is_named(connect, arguments, error, cause):
    with pytest.raises(error, match=cause):
        connect(**arguments).remember("note")
