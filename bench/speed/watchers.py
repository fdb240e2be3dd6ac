"""Measures what watchers cost one API process: while they are idle, and when one write reaches them all."""

import asyncio
import os
import time
from contextlib import AsyncExitStack
from typing import Any

import psutil
from httpx import URL

from speed.rig import open_rig, percentiles_ms
from treemem import AsyncMemory

WATCHERS = 1000
IDLE_SECONDS = 45
_WRITES = 20


def measure(scale: float) -> dict[str, Any]:
    """Returns the API's share of a core with and without idle watchers, and the delays of a change."""
    with open_rig() as rig, rig.role("api", "--port", "0") as api, rig.worker("fold"), rig.role("dispatcher"):
        count, seconds = int(WATCHERS * scale), max(2.0, IDLE_SECONDS * scale)
        return asyncio.run(_measure(api.ready()["url"], psutil.Process(api.popen.pid), count, seconds))


async def _measure(url: str, api: psutil.Process, count: int, seconds: float) -> dict[str, Any]:
    figures: dict[str, Any] = {"watchers": count}
    async with AsyncMemory("team", url=url, timeout=120) as memory:
        await memory.remember("The models are loaded")
        await memory.recall("models")
        figures["cpu_without"] = await _cpu_percent(api, seconds / 3)
        async with AsyncExitStack() as connections:
            for number in range(count):
                await _watch_raw(connections, url, f"idle-{number}")
            figures["cpu_idle"] = await _cpu_percent(api, seconds)
        for name, size in (("one", 1), ("all", count)):
            async with AsyncExitStack() as connections:
                streams = [await _watch_raw(connections, url, "team") for _ in range(size)]
                figures[name] = percentiles_ms([await _delay(memory, streams) for _ in range(_WRITES)])
    return figures


async def _watch_raw(connections: AsyncExitStack, url: str, space: str) -> asyncio.StreamReader:
    """Opens a watch on a bare socket, so that a thousand clients take little of the machine."""
    reader, writer = await asyncio.open_connection(URL(url).host, URL(url).port)
    connections.callback(writer.close)
    body = f'{{"space": "{space}", "type": "remembered"}}'
    headers = (
        f"Host: bench\r\nAuthorization: Bearer {os.environ['TREEMEM_TOKEN']}\r\nContent-Length: {len(body)}"
    )
    writer.write(f"POST /v1/watch HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
    await reader.readuntil(b"event: position")
    return reader


async def _cpu_percent(process: psutil.Process, seconds: float) -> float:
    process.cpu_percent()
    await asyncio.sleep(seconds)
    return process.cpu_percent()


async def _delay(memory: AsyncMemory, streams: list[asyncio.StreamReader]) -> float:
    """Returns the time from the start of a write until the last of the streams has its change."""
    started = time.perf_counter()
    await memory.remember("The order has been shipped")
    for stream in streams:
        await stream.readuntil(b"event: change")
    seconds = time.perf_counter() - started
    await asyncio.sleep(0.137)  # out of step with the API's poll
    return seconds
