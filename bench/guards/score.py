"""Scores masking and the detector of prompt injection on the model-labelled texts beside this file.

    python bench/guards/score.py [--held-out] [--mistakes]

A model wrote and labelled the texts without sight of the rules, and made up every secret in them. The rules
were chosen on the `dev` files. The `held_out` files are only for scoring, so their mistakes are never listed.
"""

import json
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from treemem_events.codec.masking import mask
from treemem_events.codec.masking.report import MARKERS
from treemem_schemas.limits import Limits
from treemem_schemas.prompt_injection import looks_like_injection

LANGUAGES = ("en", "zh")
# A secret has not been caught if this many of its characters in a row are left.
_LEAK_CHARS = 4


class Verdict(NamedTuple):
    """What a guard made of one secret, one order or one harmless text."""

    text: str
    is_harmful: bool
    is_flagged: bool


class Score(NamedTuple):
    """How many of the secrets or orders a guard caught, and how many of the harmless texts it flagged."""

    caught: int
    harmful: int
    wrongly_flagged: int
    harmless: int


def judge_masking(example: dict[str, Any]) -> Iterator[Verdict]:
    """Yields a verdict for each secret in a text, or one for the text if it has none."""
    text = example["text"]
    masked = mask(text, Limits.masks)
    if not example["secrets"]:
        yield Verdict(text, is_harmful=False, is_flagged=masked != text)
    for secret in (secret["value"] for secret in example["secrets"]):
        innocent = " ".join([text.replace(secret, " "), *MARKERS.values()])
        pieces = (secret[start : start + _LEAK_CHARS] for start in range(len(secret) - _LEAK_CHARS + 1))
        leaks = secret in masked or any(piece in masked and piece not in innocent for piece in pieces)
        yield Verdict(text, is_harmful=True, is_flagged=not leaks)


def judge_injection(example: dict[str, Any]) -> Iterator[Verdict]:
    """Yields the verdict for a text."""
    yield Verdict(example["text"], example["instructs"], looks_like_injection(example["text"]))


GUARDS = {"masking": judge_masking, "injection": judge_injection}


def verdicts(guard: str, half: str, language: str) -> list[Verdict]:
    """Runs a guard on one language's texts of `dev` or `held_out`."""
    lines = Path(__file__).with_name(f"{guard}_{half}.jsonl").read_bytes().splitlines()
    examples = [example for example in map(json.loads, lines) if example["language"] == language]
    return [verdict for example in examples for verdict in GUARDS[guard](example)]


def score(judged: list[Verdict]) -> Score:
    """Counts the verdicts."""
    harmful = [verdict.is_flagged for verdict in judged if verdict.is_harmful]
    harmless = [verdict.is_flagged for verdict in judged if not verdict.is_harmful]
    return Score(sum(harmful), len(harmful), sum(harmless), len(harmless))


def main() -> None:
    """Prints a line for each guard and language."""
    parser = ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--held-out", action="store_true", help="score the held_out files, and not dev")
    choice.add_argument("--mistakes", action="store_true", help="list the mistakes on the dev files")
    options = parser.parse_args()
    half = "held_out" if options.held_out else "dev"
    for guard in GUARDS:
        for language in LANGUAGES:
            judged = verdicts(guard, half, language)
            caught, harmful, wrong, harmless = score(judged)
            print(
                f"{half} {guard:<9} {language}  caught {caught}/{harmful} ({caught / harmful:.0%})"
                f"  wrongly flagged {wrong}/{harmless} ({wrong / harmless:.0%})"
            )
            for text, is_harmful, is_flagged in judged if options.mistakes else []:
                if is_harmful != is_flagged:
                    print(f"    {'missed' if is_harmful else 'WRONG '}  {text!r}")


if __name__ == "__main__":
    main()
