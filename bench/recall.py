"""Scores recall by the share of a question's evidence in the top ten, on the servers in `TREEMEM_*`.

DATA is LoCoMo (locomo10.json, or a folder with a file for each conversation), or a folder with the Chinese
half of MADial-Bench. Each conversation goes into a new space, which stays.
"""

import json
import re
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from statistics import fmean, median
from typing import Any

from treemem import Hit, Memory

# The arguments of `observe` by label, and each question with the labels of its evidence.
Conversation = tuple[dict[str, dict[str, Any]], list[tuple[str, set[str]]]]
TOP = 10
UNANSWERABLE_CATEGORY = 5


def locomo(data: Path) -> Iterator[Conversation]:
    """Yields LoCoMo's conversations, each with its answerable questions."""
    for sample in locomo_samples(data):
        turns = locomo_turns(sample)
        questions = [
            (qa["question"], _evidence_labels(qa) & turns.keys())
            for qa in sample["qa"]
            if qa["category"] != UNANSWERABLE_CATEGORY
        ]
        yield turns, [(question, evidence) for question, evidence in questions if evidence]


def locomo_samples(data: Path) -> Iterator[dict[str, Any]]:
    """Yields each of LoCoMo's conversations as its file has it."""
    for file in sorted(data.glob("*.json")) if data.is_dir() else [data]:
        loaded = json.loads(file.read_bytes())
        yield from loaded if isinstance(loaded, list) else [loaded]


def locomo_turns(sample: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the arguments of `observe` for each turn of a conversation, by the turn's label."""
    sessions, turns = sample.get("conversation", sample), {}
    for session in [name for name in sessions if re.fullmatch(r"session_\d+", name)]:
        when = datetime.strptime(sessions[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(
            tzinfo=UTC
        )
        for turn in sessions[session]:
            photo = f" [photo: {caption}]" if (caption := turn.get("blip_caption")) else ""
            fields = {"text": turn["text"] + photo, "speaker": turn["speaker"]}
            turns[turn["dia_id"]] = fields | {"session": session, "at": when}
    return turns


def _evidence_labels(qa: dict[str, Any]) -> set[str]:
    """Returns the labels of a question's evidence. In the data a few are misspelt, or share a string."""
    return {f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", str(qa.get("evidence")))}


def madial(data: Path) -> Iterator[Conversation]:
    """Yields MADial-Bench as one conversation: its memories, with the start of each dialogue as a query."""
    memories, dialogues = (
        [
            json.loads(line)
            for line in (data / f"MADial-Bench-zh-{kind}.json").read_bytes().splitlines()
            if line
        ]
        for kind in ("memory", "dialogue")
    )
    yield (
        {label: {"text": row["event"], "session": label} for line in memories for label, row in line.items()},
        [
            ("".join(row["dialogue"][1 : row["test-turn"][0]]), set(map(str, row["relevant-id"])))
            for row in dialogues
        ],
    )


def evidence_share(hits: list[Hit], evidence: set[str], without: str = "") -> float:
    """Returns the share of the evidence among the top hits, ranked without the signal `without`.

    An extracted fact counts for the turn that it came from.
    """
    ranked = sorted(hits, key=lambda hit: hit.why.get(without, 0) - hit.score)
    return len(evidence & {id for hit in ranked[:TOP] for id in (hit.id, *hit.sources[:1])}) / len(evidence)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--signals", action="store_true", help="also rank without each share of Hit.why")
    arguments = parser.parse_args()
    if not arguments.data.exists():
        parser.error(f"there is no {arguments.data}")
    read_conversations = madial if any(arguments.data.glob("MADial-*")) else locomo
    shares: dict[str, list[float]] = defaultdict(list)
    answers, seconds = [], []
    for number, (turns, questions) in enumerate(read_conversations(arguments.data), 1):
        with Memory(f"bench-{token_hex(6)}", timeout=600) as memory:
            with memory.batch():
                ids = {label: memory.observe(**turn).id for label, turn in turns.items()}
            memory.settle()
            for question, labels in questions:
                started = time.perf_counter()
                hits = memory.recall(question, 300 if arguments.signals else TOP, touch=False)
                seconds.append(time.perf_counter() - started)
                answers.append((hits, {ids.get(label, label) for label in labels}))
                shares[f"conversation {number}"].append(evidence_share(*answers[-1]))
    shares["all"] = [evidence_share(*answer) for answer in answers]
    for signal in sorted(
        {
            name
            for hits, _ in answers
            for hit in hits
            for name in hit.why
            if arguments.signals and " " not in name
        }
    ):
        shares[f"without {signal}"] = [evidence_share(*answer, signal) for answer in answers]
    for name, values in shares.items():
        print(f"{name:<22}{fmean(values):.3f}  over {len(values)} questions")
    print(f"{'median recall':<22}{median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
