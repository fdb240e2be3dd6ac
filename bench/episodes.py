"""Scores the boundaries and outcomes of episodes on the model-labelled runs in episodes.txt.

It needs no server: `python bench/episodes.py`. With `--show`, it also prints each episode.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from treemem_core.extraction.episodes.boundaries import Episode, advance, open_episode
from treemem_core.extraction.episodes.describing import describe
from treemem_core.extraction.episodes.runs import Run
from treemem_core.extraction.episodes.turns import read_turn
from treemem_core.tree.state import NodeState
from treemem_schemas.position import Position

_AUTHORS = {
    "U": ("user", "user"),
    "A": ("assistant", "agent"),
    "C": ("assistant", "agent"),
    "R": ("tool", "tool"),
    "W": ("tool", "web"),
}


def node_of(number: int, line: str) -> NodeState:
    """Returns the turn that a line stands for. Its id is the line's number."""
    (role, source), now = _AUTHORS[line[0]], datetime.now(UTC)
    content: dict[str, Any] = {"text": line[2:].replace("\\n", "\n")}
    if line[0] == "C":
        name, _, arguments = line[2:].partition(" ")
        call = {"name": name, "arguments": arguments}
        content = {"text": f"{name}({arguments})", "metadata": {"tool_calls": [call]}}
    position = Position.of(1, 0, number)
    return NodeState(
        id=str(number),
        parent_id=None,
        path="tasks/run",
        layer="observation",
        type="observation",
        task="run",
        role=role,
        source=source,
        at=now,
        created_at=now,
        updated_at=now,
        created_position=position,
        position=position,
        content=content,
    )


def episodes_of(lines: list[str]) -> Iterator[Episode]:
    """Yields the episodes that treemem finds in a run."""
    run = Run()
    for number, line in enumerate(lines):
        if line[0] != "=" and (turn := read_turn(node_of(number, line))):
            run, closed = advance(run, turn)
            if closed:
                yield closed
    if last := open_episode(run):
        yield last


def score(lines: list[str]) -> Counter[str]:
    """Counts a run's boundaries and outcomes. An episode is known by the line on which it ends."""
    labelled = {number - 1: line[2:] for number, line in enumerate(lines) if line[0] == "="}
    found = {int(episode.run.body[-1].id): episode.outcome for episode in episodes_of(lines)}
    # The end of the run is no boundary that has to be found.
    true_ends, found_ends = set(sorted(labelled)[:-1]), set(sorted(found)[:-1])
    shared = labelled.keys() & found.keys()
    return Counter(
        labelled=len(true_ends),
        found=len(found_ends),
        right=len(true_ends & found_ends),
        outcomes=len(shared),
        right_outcomes=sum(labelled[end] == found[end] for end in shared),
    )


def main() -> None:
    """Prints the scores for each language."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for block in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").split("\n# ")[1:]:
        name, *lines = block.strip().split("\n")
        counts = score(lines)
        totals["English" if name.isascii() else "Chinese"].update(counts, runs=1)
        if "--show" in sys.argv:
            print(f"# {name}: {dict(counts)}")
            for episode in episodes_of(lines):
                print(describe(episode, not name.isascii()).content.text)
    for language, counts in totals.items():
        print(
            f"{language}, {counts['runs']} runs: found {counts['right']} of {counts['labelled']} boundaries"
            f" and {counts['found'] - counts['right']} false ones;"
            f" {counts['right_outcomes']} of {counts['outcomes']} outcomes are right"
        )


if __name__ == "__main__":
    main()
