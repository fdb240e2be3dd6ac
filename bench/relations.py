"""Scores the relations that the graph reads from the casual sentences in `relations.txt`. It needs no server.

Each line has a sentence and, after "->", its relations. A language model wrote and labelled them.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

from treemem_core.graph.view import GraphView

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.in_memory import InMemorySpace


def relations_in(sentence: str) -> set[str]:
    """Returns the relations that hold in a space whose only turn is this sentence."""
    space = InMemorySpace()
    space.observe(sentence)
    view = GraphView.of_tree(space.tree, datetime.now(UTC))
    held = (view.relation(edge) for edge in view.edges if not edge.valid_until)
    return {f"{one.subject} {one.relation} {one.object}" for one in held}


def main() -> None:
    """Prints each mistake, and then the precision and the recall."""
    right = read = labelled = 0
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        sentence, labels = line.split(" ->")
        expected, found = set(filter(None, labels.strip().split("; "))), relations_in(sentence)
        right, read, labelled = right + len(expected & found), read + len(found), labelled + len(expected)
        if found != expected:
            print(f"{sentence}: wrong {sorted(found - expected)}, missed {sorted(expected - found)}")
    print(
        f"precision {right / read:.0%} ({right}/{read}), recall {right / labelled:.0%} ({right}/{labelled})"
    )


if __name__ == "__main__":
    main()
