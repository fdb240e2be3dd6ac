"""Scores extraction on labelled stories: a few turns each, and what should come of every turn."""

import json
from collections import Counter


def load(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def tell(memory, stories):
    """Each story goes in a space of its own. Returns the spaces, and the ids of their turns."""
    told = []
    with memory.batch():
        for number, story in enumerate(stories):
            space = memory.space(f"{memory.name}-{number}")
            turns = [
                space.observe(turn["text"], "chat", role=turn.get("role", "user"), at=turn.get("at")).id
                for turn in story["turns"]
            ]
            told.append((space, turns))
    return told


def judge(story, turns, nodes):
    """Counts the memories that were made, wanted and right, and lists what went wrong."""
    counts, faults = Counter(), []
    for turn, turn_id in zip(story["turns"], turns, strict=True):
        made = [node for node in nodes if node.layer != "observation" and node.sources[:1] == [turn_id]]
        right = [node for node in made if _is_right(turn, node)][:1]
        wanted = turn["expect"] in ("current", "outdated")
        counts.update(made=len(made), right=len(right), wanted=wanted, found=wanted and bool(right))
        counts.update(retired=sum(node.status != "active" and turn["expect"] == "current" for node in made))
        if len(made) > len(right) or (wanted and not right):
            faults.append((turn["text"], turn["expect"], [(n.text, n.type, n.status) for n in made]))
    return counts, faults


def _is_right(turn, node):
    if turn["expect"] == "other":
        return node.type == "fact"
    status = {"current": "active", "outdated": "superseded"}.get(turn["expect"])
    return node.status == status and turn.get("date") in (None, node.at.date().isoformat())
