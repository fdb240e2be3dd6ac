"""Holds the words that come before a span, and chooses what a pronoun refers to among them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import Literal, NamedTuple

from treemem_core.languages.own_words import own_words

_MAX_EARLIER_TURNS = 4
# How much of the end of a turn is searched.
_MAX_PASSAGE_CHARS = 400
_MAX_AFTER_CHARS = 40


@dataclass(frozen=True)
class EarlierTurn:
    """A turn that came before the one that holds the span."""

    text: str
    speaker: str | None
    role: str | None
    same_speaker: bool
    """Whether the speaker of the span said this turn too."""


class Passage(NamedTuple):
    """The end of an earlier turn, or the part of the span's own turn that comes before the span."""

    text: str
    voice: Literal["own", "assistant", "other"]
    speaker: str | None
    turn_index: int | None
    """Its place among the earlier turns, or None for the span's own turn."""


class Kind(Flag):
    """The pronouns that can stand for something. A friend is both `HE` and `SHE`."""

    HE = auto()
    SHE = auto()
    THEY = auto()
    IT = auto()
    THESE = auto()
    THERE = auto()


class Referent(NamedTuple):
    """Something that a passage mentions, and that a later pronoun could stand for."""

    words: str | None
    """What the span's speaker would call it. With None it is only a rival, which makes others doubtful."""
    kind: Kind
    start: int
    stop: int


class Context:
    """The surroundings of one span. It also records what the rewriting took from them, and what it missed."""

    def __init__(
        self, turn_text: str, start: int, stop: int, earlier: Sequence[EarlierTurn], speaker: str | None
    ) -> None:
        self.before = turn_text[max(0, start - _MAX_PASSAGE_CHARS) : start]
        self.after = turn_text[stop : stop + _MAX_AFTER_CHARS]
        self.speaker = speaker
        self.used: set[int] = set()
        self.unresolved = False
        self._earlier = earlier

    @cached_property
    def earlier(self) -> list[Passage]:
        """The earlier turns in which someone speaks, the latest first. A tool's output is left out."""
        passages = []
        for index in reversed(range(len(self._earlier))[-_MAX_EARLIER_TURNS:]):
            turn = self._earlier[index]
            if turn.same_speaker or turn.role in (None, "user", "assistant"):
                other: Literal["assistant", "other"] = "assistant" if turn.role == "assistant" else "other"
                text = own_words(turn.text[-_MAX_PASSAGE_CHARS:])
                passages.append(Passage(text, "own" if turn.same_speaker else other, turn.speaker, index))
        return passages

    @property
    def own_passage(self) -> Passage:
        """The part of the span's turn that comes before it."""
        return Passage(own_words(self.before), "own", self.speaker, None)

    def take_from(self, passage: Passage) -> None:
        """Records that the statement has words from a passage."""
        if passage.turn_index is not None:
            self.used.add(passage.turn_index)

    def antecedent(
        self,
        kind: Kind,
        referents_in: Callable[[Passage], Iterable[Referent]],
        continues: Callable[[Passage], bool],
    ) -> str | None:
        """Returns the words for the one thing that a pronoun of this kind can stand for, or else None.

        The nearest passage that mentions anything of that kind decides. A passage that mentions nothing is
        passed over only if it `continues` the talk about the same thing.
        """
        for passage in [self.own_passage, *self.earlier]:
            names = {found.words for found in referents_in(passage) if kind in found.kind}
            if names:
                fullest = max(names, key=lambda words: len(words or ""))
                # "Ana" and "my sister Ana" are one person.
                if not fullest or not all(words and _is_short_for(words, fullest) for words in names):
                    return None
                self.take_from(passage)
                return fullest
            if not continues(passage):
                break
        return None


def _is_short_for(words: str, fullest: str) -> bool:
    rest = fullest.removeprefix(words)
    return (rest != fullest and not rest.startswith(("'s", "的"))) or fullest.endswith(words)
