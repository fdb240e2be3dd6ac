"""Scores how much of what an agent needs next is in `resume`, on the servers that `TREEMEM_*` names.

RUNS is a JSON file of tau-bench's trajectories. A run is cut before each call that passes a string seen
earlier, once its transcript is too long for the budget. Each run goes into a new space, which stays.
"""

import json
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from statistics import fmean
from typing import Any

from treemem import Memory

_CHARS_PER_TOKEN = 4
_MIN_VALUE_CHARS = 3


def argument_strings(value: Any) -> set[str]:
    """Returns the strings anywhere within a tool call's arguments, except very short ones."""
    if isinstance(value, dict):
        return argument_strings([*value.values()])
    if isinstance(value, list):
        return set().union(*map(argument_strings, value))
    return {value} if isinstance(value, str) and len(value) >= _MIN_VALUE_CHARS else set()


def cut_points(messages: list[dict[str, Any]], max_chars: int) -> Iterator[tuple[int, set[str], str]]:
    """Yields the points at which to interrupt a run.

    Each has the number of messages before it, the earlier values that the next call needs, and the last
    `max_chars` characters of the transcript, which are the baseline.
    """
    transcript = ""
    for number, message in enumerate(messages):
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        needed = {
            v
            for function in functions
            for v in argument_strings(json.loads(function["arguments"]))
            if v in transcript
        }
        if needed and len(transcript) > max_chars:
            yield number, needed, transcript[-max_chars:]
        lines = [message.get("content") or "", *(f["name"] + f["arguments"] for f in functions)]
        transcript += "".join(f"{line}\n" for line in lines)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--budget", type=int, default=800)
    arguments = parser.parse_args()
    resumed, tails = [], []
    with Memory("bench") as client:
        for run in json.loads(arguments.runs.read_bytes()):
            memory, sent = client.space(f"bench-{token_hex(4)}"), 0
            messages = [message for message in run["traj"] if message["role"] != "system"]
            for number, needed, tail in cut_points(messages, _CHARS_PER_TOKEN * arguments.budget):
                memory.observe_messages(messages[sent:number], "chat", "task")
                memory.settle(timeout=600)
                text, sent = memory.resume("task", arguments.budget).text, number
                resumed.append(fmean(value in text for value in needed))
                tails.append(fmean(value in tail for value in needed))
    print(f"{len(resumed)} cuts: resume holds {fmean(resumed):.3f}, the transcript's end {fmean(tails):.3f}")


if __name__ == "__main__":
    main()
