"""Seeded events and queries, made of the sentences of LoCoMo or of made-up ones."""

import random
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from recall import locomo
from treemem import Memory

SENTENCES, TASK = 4000, "work"
_KEYS, _SESSION_TURNS = 50, 25


class Write(NamedTuple):
    """A turn of two sentences in a session, or one sentence under a key of a task."""

    space: str
    sentences: tuple[int, ...]
    session: str | None
    key: str | None


class Workload:
    def __init__(self, data: Path | None) -> None:
        self._chance = random.Random(1)
        sentences, self.queries = _of_locomo(data) if data else _made_up(self._chance)
        self.sentences = self._chance.sample(sentences, min(SENTENCES, len(sentences)))
        self._chance.shuffle(self.queries)
        self._written: dict[int, int] = {}

    def text(self, sentences: tuple[int, ...]) -> str:
        return " ".join(self.sentences[number] for number in sentences)

    def writes(self, count: int, spaces: range) -> Iterator[Write]:
        """Each goes to a space at random. Four in five are turns."""
        pick = self._chance.randrange
        for _ in range(count):
            space, first = self._chance.choice(spaces), pick(len(self.sentences))
            number = self._written[space] = self._written.get(space, -1) + 1
            if number % 5:
                pair = first, pick(len(self.sentences))
                yield Write(f"user-{space}", pair, f"chat-{number // _SESSION_TURNS}", None)
            else:
                yield Write(f"user-{space}", (first,), None, f"slot-{pick(_KEYS)}")

    def append(self, memory: Memory, writes: list[Write]) -> None:
        handles = {name: memory.space(name) for name in {write.space for write in writes}}
        with memory.batch():
            for space, sentences, session, key in writes:
                if key:
                    handles[space].remember(self.text(sentences), task=TASK, key=key)
                else:
                    handles[space].observe(self.text(sentences), session=session)


def _of_locomo(data: Path) -> tuple[list[str], list[str]]:
    conversations = list(locomo(data))
    sentences = {
        sentence: None
        for turns, _ in conversations
        for turn in turns.values()
        for sentence in re.split(r"(?<=[.!?])\s+", turn["text"].strip())
        if 30 <= len(sentence) <= 300
    }
    return list(sentences), [question for _, asked in conversations for question, _ in asked]


def _made_up(chance: random.Random) -> tuple[list[str], list[str]]:
    words = ["".join(chance.choices(ascii_lowercase, k=chance.randint(2, 8))) for _ in range(10_000)]
    zipf = list(accumulate(1 / rank for rank in range(20, len(words) + 20)))
    sentences = [" ".join(chance.choices(words, cum_weights=zipf, k=12)) + "." for _ in range(SENTENCES)]
    return sentences, [" ".join(chance.sample(one[:-1].split(), 5)) + "?" for one in sentences[:1000]]
