"""Calls `treemem mcp` over stdio, as an MCP host does. Needs the extra `mcp`.

eval "$(treemem env)"; python examples/mcp_client.py
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command=sys.executable,
    args=["-m", "treemem_cli", "mcp", "--space", "mcp-example"],
    env={name: os.environ.get(name, "") for name in ("TREEMEM_URL", "TREEMEM_TOKEN")},
)


async def main():
    async with Client(SERVER) as client:
        print(*[tool.name for tool in (await client.list_tools()).tools])
        budget = {"text": "Budget is at most 5000", "type": "constraint", "source": "user", "key": "budget"}
        await client.call_tool("remember", budget | {"task": "laptops"})
        await client.call_tool("stage", {"task": "laptops", "name": "compare"})
        resumed = await client.call_tool("resume", {"task": "laptops"})
        print(resumed.structured_content["text"])


asyncio.run(main())
