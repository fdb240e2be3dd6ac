"""Composes further examples from a conversation's statements.

They teach what the data has too little of: turns that say several things, and turns that differ from a
request to forget only in a word, as "don't forget that…" does.
"""

import json
import random
from functools import cache
from pathlib import Path

from reader.conversations import Conversation, Statement
from reader.examples import Example

_FRAMES_FILE = Path(__file__).parent.parent / "frames.json"
_FRAMED_KINDS = ("forget_request", "statement", "statement", "off_the_record")
_STATEMENTS_PER_JOINED_TURN = (2, 2, 3)
_MAX_CHARS = {"en": 70, "zh": 24}
_IDLE_KINDS = ("small_talk", "request")


def composed_examples(conversation: Conversation, chance: random.Random) -> list[Example]:
    """Returns some statements in frames, some joined with each other, and one joined with an idle turn."""
    frames, max_chars = _frames()[conversation.language], _MAX_CHARS[conversation.language]
    plain = [
        one
        for one in conversation.statements.values()
        if not (one.link or one.restated) and len(one.words) <= max_chars
    ]
    if len(plain) < max(_STATEMENTS_PER_JOINED_TURN):
        return []
    examples = []
    for kind in _FRAMED_KINDS:
        statement = chance.choice(plain)
        before, after = chance.choice(frames[kind]).split("{}")
        example = _joined([before, statement, after])
        if kind != "statement":
            example = Example(example.text, kind, target=statement if kind == "forget_request" else None)
        examples.append(example)
    for count in _STATEMENTS_PER_JOINED_TURN:
        parts = [
            part for one in chance.sample(plain, count) for part in (chance.choice(frames["joins"]), one)
        ]
        examples.append(_joined(parts[1:]))
    if idle := [turn["text"] for turn in conversation.turns if turn["kind"] in _IDLE_KINDS]:
        first, second = chance.sample([chance.choice(idle), chance.choice(plain)], 2)
        examples.append(_joined([first, ". " if conversation.language == "en" else "，", second]))
    for index, example in enumerate(examples, len(conversation.turns)):
        example.turn, example.is_composed = index, True
    return examples


def _joined(parts: list[str | Statement]) -> Example:
    """Returns a turn that consists of these texts and statements."""
    example = Example("", "statement")
    for part in parts:
        words = part if isinstance(part, str) else part.words
        if not isinstance(part, str):
            example.statements.append((part, len(example.text), len(example.text) + len(words)))
        example.text += words
    return example


@cache
def _frames() -> dict[str, dict[str, list[str]]]:
    frames: dict[str, dict[str, list[str]]] = json.loads(_FRAMES_FILE.read_bytes())
    return frames
