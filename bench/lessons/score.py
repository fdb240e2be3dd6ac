"""Scores when `lessons` and `context` offer a lesson, on the servers that `TREEMEM_*` names.

`tasks.json` holds finished tasks and writers' notes. Each line of a file of queries names the one whose
lesson fits the query, or `none`. All are model-labelled. The tasks go into a new space, which stays.
"""

import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from secrets import token_hex
from typing import Any

from treemem import Memory, Node

FOLDER = Path(__file__).parent


def store(memory: Memory) -> dict[str, str]:
    """Stores the tasks and the notes. Returns the name of each, by the ids that its lessons have or cite."""
    names = {}
    for name, entry in json.loads((FOLDER / "tasks.json").read_text(encoding="utf-8")).items():
        if "note" in entry:
            names[memory.remember(entry["note"], "experience").id] = name
        for number, goal in enumerate(entry.get("goals", [])):
            messages = [{"role": "user", "content": goal}]
            for call in entry["calls"]:
                messages += exchange(*call)
            task = f"{name}-{number}"
            names |= {receipt.id: name for receipt in memory.observe_messages(messages, task=task)}
            memory.finish(task)
    memory.settle()
    return names


def exchange(tool: str, arguments: dict[str, Any], result: str = "ok") -> list[dict[str, Any]]:
    """Returns the two messages of a call and its result."""
    call = {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


def is_right(offered: list[Node], wanted: str, names: dict[str, str]) -> bool:
    """Returns whether the first lesson is the wanted one, or whether nothing is offered if none is wanted."""
    if not offered:
        return wanted == "none"
    return wanted in {names.get(id) for id in (offered[0].id, *offered[0].sources)}


def main() -> None:
    """Prints how many queries got the right answer, for each call, language and kind of query."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("queries", choices=["tuning", "held_out"])
    parser.add_argument("--mistakes", action="store_true", help="list each wrong answer")
    arguments = parser.parse_args()
    lines = (FOLDER / f"queries_{arguments.queries}.tsv").read_text(encoding="utf-8").splitlines()
    right, total = Counter[str](), Counter[str]()
    with Memory(f"lessons-{token_hex(4)}") as memory:
        names = store(memory)
        for wanted, query in (line.split("\t") for line in lines):
            in_context = [
                node for node in memory.context(query, touch=False).nodes if node.type == "experience"
            ]
            answers = {"lessons": [*memory.lessons(query, touch=False)], "context": in_context}
            for call, offered in answers.items():
                language = "English" if query.isascii() else "Chinese"
                group = f"{call}, {language}, {'none fits' if wanted == 'none' else 'one fits'}"
                total[group] += 1
                if is_right(offered, wanted, names):
                    right[group] += 1
                elif arguments.mistakes:
                    print(f"{call}: {query!r} wants {wanted}, and got {[node.text[:50] for node in offered]}")
    for group in sorted(total):
        print(f"{group}: {right[group]}/{total[group]}")


if __name__ == "__main__":
    main()
