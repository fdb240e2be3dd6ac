"""Times `resume` for a short task and a long one, on the servers that `TREEMEM_*` names.

Each task has a plan of 20 steps, and its actions are tool calls with their results. The tasks go into new
spaces, which stay.
"""

import json
from argparse import ArgumentParser
from secrets import token_hex
from statistics import median
from time import perf_counter
from typing import Any

from treemem import Memory

_PLAN_STEPS = 20
_RUNS = 31


def action(number: int) -> list[dict[str, Any]]:
    """Returns the messages of one tool call and its result."""
    function = {"name": "read_file", "arguments": json.dumps({"path": f"src/module_{number}.py"})}
    return [
        {"role": "assistant", "tool_calls": [{"id": str(number), "function": function}]},
        {
            "role": "tool",
            "tool_call_id": str(number),
            "content": f"class Reader{number}:\n    size = {number}",
        },
    ]


def run_task(memory: Memory, actions: int) -> None:
    """Writes a task that is on its last step after this many actions."""
    memory.observe("Port every reader to the new parser. Never change the schema.", task="port")
    memory.plan("port", [f"Port the readers of package {number}" for number in range(_PLAN_STEPS)])
    per_step = actions // _PLAN_STEPS
    for step in range(1, _PLAN_STEPS + 1):
        memory.mark("port", step, "doing")
        numbers = range((step - 1) * per_step, step * per_step)
        memory.observe_messages([message for number in numbers for message in action(number)], task="port")
        if step < _PLAN_STEPS:
            memory.mark("port", step, "done", f"Ported {per_step} readers")


def resume_milliseconds(memory: Memory) -> float:
    start = perf_counter()
    memory.resume("port", touch=False)
    return 1000 * (perf_counter() - start)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("actions", type=int, nargs="*", default=[1000, 10_000])
    sizes = parser.parse_args().actions
    with Memory("bench") as client:
        spaces = [client.space(f"bench-{token_hex(4)}") for _ in sizes]
        for memory, size in zip(spaces, sizes, strict=True):
            run_task(memory, size)
            memory.settle(timeout=3600)
        # The tasks take turns, so that a change in the machine's speed affects them alike.
        rounds = [[resume_milliseconds(memory) for memory in spaces] for _ in range(_RUNS)]
    for size, times in zip(sizes, zip(*rounds, strict=True), strict=True):
        print(f"{size:,} actions: resume takes {median(times):.1f} ms at the median")


if __name__ == "__main__":
    main()
