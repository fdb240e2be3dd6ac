"""Generates seeded writes and queries, from LoCoMo's sentences or from made-up ones."""

import random
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from recall import locomo
from treemem import Memory

SENTENCES = 4000
TASK = "work"
_KEYS = 50
_SESSION_TURNS = 25


class Write(NamedTuple):
    """Describes one write: a turn of two sentences in a session, or one sentence under a task's key."""

    space: str
    sentences: tuple[int, ...]
    session: str | None
    key: str | None


class Workload:
    """Holds the sentences and queries, and generates the same writes from them in every run."""

    def __init__(self, data: Path | None) -> None:
        self._rng = random.Random(1)
        sentences, self.queries = _from_locomo(data) if data else _made_up(self._rng)
        self.sentences = self._rng.sample(sentences, min(SENTENCES, len(sentences)))
        self._rng.shuffle(self.queries)
        self._last_write_number: dict[int, int] = {}

    def text(self, sentences: tuple[int, ...]) -> str:
        """Joins the sentences with these indexes into one text."""
        return " ".join(self.sentences[number] for number in sentences)

    def writes(self, count: int, spaces: range) -> Iterator[Write]:
        """Yields `count` writes, each to a random one of `spaces`. Four in five are turns."""
        pick = self._rng.randrange
        for _ in range(count):
            space, first = self._rng.choice(spaces), pick(len(self.sentences))
            number = self._last_write_number[space] = self._last_write_number.get(space, -1) + 1
            if number % 5:
                pair = first, pick(len(self.sentences))
                yield Write(f"user-{space}", pair, f"chat-{number // _SESSION_TURNS}", None)
            else:
                yield Write(f"user-{space}", (first,), None, f"slot-{pick(_KEYS)}")

    def append(self, memory: Memory, writes: list[Write]) -> None:
        """Sends the writes through a client, as one batch."""
        handles = {name: memory.space(name) for name in {write.space for write in writes}}
        with memory.batch():
            for space, sentences, session, key in writes:
                if key:
                    handles[space].remember(self.text(sentences), task=TASK, key=key)
                else:
                    handles[space].observe(self.text(sentences), session=session)


def _from_locomo(data: Path) -> tuple[list[str], list[str]]:
    """Returns LoCoMo's distinct sentences of moderate length, and its questions."""
    conversations = list(locomo(data))
    sentences = {
        sentence: None
        for turns, _ in conversations
        for turn in turns.values()
        for sentence in re.split(r"(?<=[.!?])\s+", turn["text"].strip())
        if 30 <= len(sentence) <= 300
    }
    return list(sentences), [question for _, questions in conversations for question, _ in questions]


def _made_up(rng: random.Random) -> tuple[list[str], list[str]]:
    """Returns sentences of random words with Zipf's frequencies, and queries made of their words."""
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 8))) for _ in range(10_000)]
    zipf = list(accumulate(1 / rank for rank in range(20, len(words) + 20)))
    sentences = [" ".join(rng.choices(words, cum_weights=zipf, k=12)) + "." for _ in range(SENTENCES)]
    return sentences, [" ".join(rng.sample(sentence[:-1].split(), 5)) + "?" for sentence in sentences[:1000]]
