"""The labelled conversations in `training/data` have the format that their README describes."""

import json
from collections import Counter

import pytest

from support.local import ROOT

FILES = sorted(ROOT.glob("training/data/*.jsonl"))
README = (ROOT / "training/README.md").read_text()


def conversations(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_labels_quote_their_turn_and_point_at_earlier_statements(file):
    for conversation in conversations(file):
        earlier = set()
        for turn in conversation["turns"]:
            statements = turn.get("statements", [])

            assert f"`{turn['kind']}`" in README
            assert bool(statements) == (turn["kind"] == "statement")
            assert all(statement["words"] in turn["text"] for statement in statements)
            assert {label["target"] for label in [turn, *statements] if "target" in label} <= earlier
            earlier.update(statement["id"] for statement in statements)
        assert {probe["needs"] for probe in conversation["probes"]} <= earlier


@pytest.mark.parametrize("genre", ["diary", "friends", "technical"])
def test_the_readme_counts_the_turns_of_each_language(genre):
    found = [one for file in FILES for one in conversations(file) if one["genre"] == genre]
    turns = Counter(one["language"] for one in found for _ in one["turns"])

    row = next(line for line in README.splitlines() if line.startswith(f"| `{genre}`"))
    assert row.endswith(f"| {turns['en']:,} | {turns['zh']:,} |")
