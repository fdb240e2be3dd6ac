"""Loads the labelled conversations, whose format `training/README.md` describes."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent.parent / "data"
CHANGING_LINKS = ("replaces", "ends", "corrects")
_HELD_OUT_ONE_IN = 8


@dataclass
class Statement:
    """A labelled statement. `turn` is the index of its turn, in whose text `start` and `stop` lie."""

    id: str
    turn: int
    start: int
    stop: int
    words: str
    restated: str | None
    type: str
    category: str
    importance: float
    link: str | None
    target: str | None
    changed_in: int | None = None
    """The index of the turn after which it is no longer true, if there is one."""


@dataclass
class Conversation:
    """One conversation. Its turns and probes are as the file has them, and its statements are by id."""

    id: str
    language: str
    turns: list[dict[str, Any]]
    probes: list[dict[str, str]]
    statements: dict[str, Statement]

    @property
    def is_held_out(self) -> bool:
        """Whether the network is kept from seeing it, so that it can calibrate and score the network."""
        return zlib.crc32(self.id.encode()) % _HELD_OUT_ONE_IN == 0

    def earlier_versions(self, statement: Statement) -> list[Statement]:
        """Returns the statements that led up to one by changes and repeats, latest first."""
        versions = []
        while statement.target and statement.link != "adds":
            statement = self.statements[statement.target]
            versions.append(statement)
        return versions


def load_conversations() -> list[Conversation]:
    """Returns all the conversations, in the order of their files."""
    files = sorted(DATA.glob("*.jsonl"))
    return [_conversation(json.loads(line)) for file in files for line in file.read_bytes().splitlines()]


def _conversation(raw: dict[str, Any]) -> Conversation:
    statements: dict[str, Statement] = {}
    for index, turn in enumerate(raw["turns"]):
        for label in turn.get("statements", []):
            start = turn["text"].index(label["words"])
            statements[label["id"]] = Statement(
                id=label["id"],
                turn=index,
                start=start,
                stop=start + len(label["words"]),
                words=label["words"],
                restated=label.get("restated"),
                type=label["type"],
                category=label["category"],
                importance=label["importance"] / 5,
                link=label.get("link"),
                target=label.get("target"),
            )
            if label.get("link") in CHANGING_LINKS and statements[label["target"]].changed_in is None:
                statements[label["target"]].changed_in = index
    return Conversation(raw["id"], raw["language"], raw["turns"], raw["probes"], statements)
