"""Scores consolidation's judgements on the model-labelled texts beside this file, with no LLM.

    python bench/consolidation/score.py [--mistakes]

A line of `pairs_*.tsv` holds a label and two memories. A line of `subjects_*.tsv` holds remarks on one
subject. The rules and thresholds were chosen on the `tuning` files.
"""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path

from treemem_core.consolidation.comparing import Wording, contradict, say_the_same, share_a_subject
from treemem_core.models.reading import BASE_MODEL
from treemem_core.models.reading_model import ReadingModel

SAID_AT = datetime(2025, 6, 2, tzinfo=UTC)


def rows(name: str) -> Iterator[list[str]]:
    """Yields the fields of each line of a file."""
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        yield line.split("\t")


def report(title: str, judged: list[tuple[bool, bool, str, str]]) -> None:
    """Prints precision and recall, given the right answer, the judgement and the texts of each pair."""
    correct = sum(right and judgement for right, judgement, _, _ in judged)
    found, wanted = sum(pair[1] for pair in judged), sum(pair[0] for pair in judged)
    print(f"{title:<36}precision {correct}/{found}, recall {correct}/{wanted}, of {len(judged)} pairs")
    for right, judgement, first, second in judged if "--mistakes" in sys.argv else []:
        if right != judgement:
            print(f"    {'missed' if right else 'WRONG '}  {first} | {second}")


def main() -> None:
    """Scores both halves."""
    model = ReadingModel(BASE_MODEL, threads=1)
    for half in ("tuning", "held_out"):
        pairs = list(rows(f"pairs_{half}.tsv"))
        for wanted, judge in (("same", say_the_same), ("contradictory", contradict)):
            judged = [
                (label == wanted, judge(Wording(a, SAID_AT), Wording(b, SAID_AT)), a, b)
                for label, a, b in pairs
            ]
            report(f"{half}: {wanted}", judged)
        subjects = {
            text: number for number, texts in enumerate(rows(f"subjects_{half}.tsv")) for text in texts
        }
        vectors = {text: vector for text, (vector, _) in zip(subjects, model.read([*subjects]), strict=True)}
        wordings = {text: Wording(text, SAID_AT) for text in subjects}
        for by in ("the model", "words"):
            judged = []
            for a, b in combinations(subjects, 2):
                cosine = None if by == "words" else float(vectors[a] @ vectors[b])
                judged.append(
                    (subjects[a] == subjects[b], share_a_subject(wordings[a], wordings[b], cosine), a, b)
                )
            report(f"{half}: one subject, by {by}", judged)


if __name__ == "__main__":
    main()
