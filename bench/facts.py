"""Scores extraction's precision and recall on labelled stories, on the servers that `TREEMEM_*` names.

A story is a few turns. Each turn's label, `expect`, says what should be extracted from it:

- `current` or `outdated`: a memory that is active, or superseded, when the story ends.
- `repeat` or `none`: no memory.
- `other`, for a turn about someone other than the user: at most a plain fact.
"""

import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from secrets import token_hex
from typing import Any

from treemem import Memory, Node

Story = dict[str, Any]


def load(path: Path) -> list[Story]:
    """Reads the stories of a JSON Lines file."""
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def tell(memory: Memory, stories: list[Story]) -> list[tuple[Memory, list[str]]]:
    """Writes each story into a space of its own. Returns each space with the ids of its turns."""
    spaces = []
    with memory.batch():
        for number, story in enumerate(stories):
            space = memory.space(f"{memory.name}-{number}")
            turns = [
                space.observe(turn["text"], "chat", role=turn.get("role", "user"), at=turn.get("at")).id
                for turn in story["turns"]
            ]
            spaces.append((space, turns))
    return spaces


def judge(story: Story, turns: list[str], nodes: list[Node]) -> tuple[Counter[str], list[str]]:
    """Counts a story's memories that were made, wanted and right, and lists the turns that went wrong."""
    counts, faults = Counter[str](), []
    for turn, turn_id in zip(story["turns"], turns, strict=True):
        made = [node for node in nodes if node.layer != "observation" and node.sources[:1] == [turn_id]]
        right = any(_is_right(turn, node) for node in made)
        wanted = turn["expect"] in ("current", "outdated")
        counts.update(made=len(made), right=int(right), wanted=int(wanted), found=int(wanted and right))
        counts["wrongly retired"] += sum(n.status != "active" and turn["expect"] == "current" for n in made)
        if len(made) > right or (wanted and not right):
            faults.append(f"{turn['text']} ({turn['expect']}): {[(n.text, n.type, n.status) for n in made]}")
    return counts, faults


def _is_right(turn: dict[str, str], node: Node) -> bool:
    """Tells whether an extracted node is what the turn's label expects."""
    if turn["expect"] == "other":
        return node.type == "fact"
    status = {"current": "active", "outdated": "superseded"}.get(turn["expect"])
    return node.status == status and turn.get("date") in (None, node.at.date().isoformat())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("stories", type=Path, nargs="?", default=Path(__file__).with_name("stories.jsonl"))
    parser.add_argument("--faults", action="store_true", help="list what went wrong")
    arguments = parser.parse_args()
    stories, total = load(arguments.stories), Counter[str]()
    with Memory(f"bench-{token_hex(4)}") as memory:
        for story, (space, turns) in zip(stories, tell(memory, stories), strict=True):
            space.settle(timeout=600)
            counts, faults = judge(story, turns, space.nodes(None))
            total += counts + Counter(flawless=int(not faults))
            if arguments.faults and faults:
                print("\n".join(faults))
    print(f"precision {total['right'] / total['made']:.3f} of {total['made']} memories made")
    print(f"recall {total['found'] / total['wanted']:.3f} of {total['wanted']} wanted")
    print(
        f"{total['flawless']} of {len(stories)} stories flawless; {total['wrongly retired']} wrongly retired"
    )


if __name__ == "__main__":
    main()
