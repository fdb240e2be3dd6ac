"""Scores what `resume` keeps of web agents' runs, on the servers that `TREEMEM_*` names.

RUNS has a JSON object to a line, with an Online-Mind2Web run's `task`, `action_history` and `thoughts`.
"""

import json
import re
from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from secrets import token_hex
from typing import Any

from treemem import Memory

BUDGET_TOKENS = 400
_ENTERED_VALUE = re.compile(r'Navigate to (\S+)|Type "(.+)"')


def messages(run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Converts a run into chat messages, with a tool call and a screenshot for each action."""
    yield {"role": "user", "content": run["task"]}
    thoughts = chain(run["thoughts"], repeat(None))
    for number, (action, thought) in enumerate(zip(run["action_history"], thoughts, strict=False)):
        name, _, target = re.sub(r" (?:to|at) ", " ", action, count=1).partition(" ")
        function = {"name": name.lower(), "arguments": {"target": target.strip('"')}}
        yield {"role": "assistant", "content": thought, "tool_calls": [{"id": "c", "function": function}]}
        screenshot = {"type": "image_url", "image_url": {"url": f"screenshots/{number}.png"}}
        yield {"role": "tool", "tool_call_id": "c", "content": [screenshot]}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    runs = [json.loads(line) for line in parser.parse_args().runs.read_bytes().splitlines()]
    kept: list[bool] = []
    with Memory(f"bench-{token_hex(4)}", timeout=600) as memory:
        for run in runs:
            task = token_hex(4)
            memory.observe_messages(list(messages(run)), task, task)
            memory.settle()
            text = memory.resume(task, BUDGET_TOKENS).text
            entered = {
                match[1] or match[2] for match in map(_ENTERED_VALUE.match, run["action_history"]) if match
            }
            kept += [value in text for value in entered]
    print(
        f"{len(runs)} runs: {BUDGET_TOKENS} tokens hold {sum(kept)} of {len(kept)} addresses and typed texts"
    )


if __name__ == "__main__":
    main()
