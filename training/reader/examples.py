"""Turns a conversation into one step's examples: its turns, some statements by themselves, and its probes."""

import random
import re
from dataclasses import dataclass, field

from reader.conversations import Conversation, Statement

_SHARE_TYPED_CARELESSLY = 0.15
_SHARE_OF_STATEMENTS_ALONE = 0.3
_PUNCTUATION = re.compile(r"[.,!?，。！？](?![0-9])")


@dataclass
class Example:
    """A text to encode. `kind` is None if the text should not train the classifier of turns."""

    text: str
    kind: str | None
    turn: int | None = None
    """The index of the turn that it is, or is a statement of. A probe has none, and a distractor -1."""
    statements: list[tuple[Statement, int, int]] = field(default_factory=list)
    """Its statements, each with its start and stop in `text`."""
    is_whole_turn: bool = False
    is_composed: bool = False
    """Whether `composing.py` made it. It then trains the reading, and takes no part in search."""
    target: Statement | None = None
    """The statement that a probe needs, or that a request to forget is about."""


def examples_of(conversation: Conversation, chance: random.Random | None) -> list[Example]:
    """Returns a conversation's examples. With `chance`, they vary from one epoch to the next."""
    by_turn: dict[int, list[Statement]] = {}
    for statement in conversation.statements.values():
        by_turn.setdefault(statement.turn, []).append(statement)
    examples = []
    for index, turn in enumerate(conversation.turns):
        text, kind = turn["text"], None if turn["kind"] == "reply" else turn["kind"]
        if chance and chance.random() < _SHARE_TYPED_CARELESSLY:
            text = _typed_carelessly(text)
        spans = [(statement, statement.start, statement.stop) for statement in by_turn.get(index, [])]
        target = conversation.statements.get(turn.get("target", "")) if kind == "forget_request" else None
        examples.append(Example(text, kind, index, spans, is_whole_turn=True, target=target))
    # A stored fact is a statement without its turn, and it is embedded and read as such.
    for statement in conversation.statements.values():
        if chance and chance.random() < _SHARE_OF_STATEMENTS_ALONE:
            text, kind = statement.restated or statement.words, "statement" if statement.restated else None
            examples.append(Example(text, kind, statement.turn, [(statement, 0, len(text))]))
    for probe in conversation.probes:
        examples.append(Example(probe["text"], probe["kind"], target=conversation.statements[probe["needs"]]))
    return examples


def _typed_carelessly(text: str) -> str:
    """Returns the text in lower case, with spaces for punctuation. Every character keeps its offset."""
    careless = _PUNCTUATION.sub(" ", text).lower()
    return careless if len(careless) == len(text) and careless.strip() else text
