"""Scores how well plans, remarks on progress and causes are read in an agent's messages. It needs no server.

A model that had not seen the rules wrote and labelled the messages. The rules were mended on those in
`tuning.jsonl`, and not on those in `held_out.jsonl`.
"""

import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from treemem_events.plans.notes import progress_note
from treemem_schemas.events import Observed, ProgressNoted
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event


def read(text: str) -> dict[str, Any]:
    """Returns what is read in a message, in the form of its label."""
    turn = make_event(Observed, "default", {"space": "a", "task": "t", "role": "assistant", "text": text})
    note = progress_note(turn, Limits())
    if not (note and isinstance(data := note.data, ProgressNoted)):
        return {"steps": 0, "marks": {}, "finding": False}
    steps = 0 if data.listing == "report" else len(data.steps)
    marks = {} if steps else {mark.step: mark.status for mark in data.marks}
    return {"steps": steps, "marks": marks, "finding": bool(data.findings)}


def items(reading: dict[str, Any]) -> dict[str, set[object]]:
    return {
        "plans": {reading["steps"]} - {0},
        "marks": set(reading["marks"].items()),
        "causes": {reading["finding"]} - {False},
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=Path(__file__).with_name("held_out.jsonl"))
    parser.add_argument("--faults", action="store_true", help="print each message that is misread")
    arguments = parser.parse_args()
    right, found, labelled = Counter[str](), Counter[str](), Counter[str]()
    for label in map(json.loads, arguments.file.read_bytes().splitlines()):
        reading = read(label["text"])
        for kind, wanted in items(label).items():
            right[kind] += len(wanted & items(reading)[kind])
            found[kind] += len(items(reading)[kind])
            labelled[kind] += len(wanted)
        if arguments.faults and items(label) != items(reading):
            print(label, reading, sep="\n  read as ")
    for kind in labelled:
        print(f"{kind}: precision {right[kind]}/{found[kind]}, recall {right[kind]}/{labelled[kind]}")


if __name__ == "__main__":
    main()
