"""Runs an agent whose conversation is stored in treemem. Needs the extra `openai-agents`.

    eval "$(treemem env)"; python examples/openai_agents_session.py [MODEL]

With no MODEL, a script stands in for one, and nothing goes to OpenAI.
"""

import asyncio
import sys

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from treemem import AsyncMemory
from treemem.integrations.openai_agents import TreememSession

SCRIPT = [
    [function_call("weather", {"city": "Lima"}, call_id="call-1")],
    [assistant_message("It is 19 degrees in Lima.", item_id="message-1")],
    [assistant_message("You asked about Lima.", item_id="message-2")],
]


@function_tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"19 degrees in {city}"


async def main():
    set_tracing_disabled(True)
    agent = Agent("assistant", model=sys.argv[1] if sys.argv[1:] else ScriptedModel(SCRIPT), tools=[weather])
    async with AsyncMemory("agents-example") as memory:
        session = TreememSession("chat-1", memory)
        await session.clear_session()
        for message in ("I live in Lima. How warm is it?", "Which city did I ask about?"):
            print((await Runner.run(agent, message, session=session)).final_output)
        print(*[item.get("role") or item["type"] for item in await session.get_items()])

        await memory.settle()
        print("Extracted:", *[node.text for node in await memory.nodes(layer="memory")])


asyncio.run(main())
