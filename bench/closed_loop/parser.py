"""Reads commands from a text, be it a transcript, a lesson or the text of `resume`."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

_COMMAND = re.compile(r"`([^`]+)`")
_FAILED_COMMAND = re.compile(r"`([^`]+)` \(")
_MOVE = re.compile(r"`([^`]+)` @ ([\w ]+?)(?: ([+-]1|=)([\w ]*))?$")
_WORD = re.compile(r"\{\w+\}|\w+")
_COUNT = re.compile(r" ([^;:]+) (\d+)/(\d+)")
_TALLY = "Moves that helped, of those tried:"
_NEW_TASK = "New task: "
WON, LOST = "The task was won.", "The task was lost."


class Move(NamedTuple):
    """A command that the agent gave, with where it was, and how the score changed."""

    command: str
    place: str
    gain: int
    is_idle: bool
    """Whether it changed nothing that the agent can see."""
    news: tuple[str, ...] = ()
    """The new words that it brought, if it only told the agent something."""

    def line(self) -> str:
        """Returns the move as the agent notes it in any memory."""
        effect = [f"{self.gain:+}"] if self.gain else ["=", *self.news] if self.is_idle else []
        return " ".join([f"`{self.command}` @ {self.place}", *effect])


class Tally(NamedTuple):
    """How often moves with each trait were made, and how often they helped."""

    tried: Counter[str]
    helped: Counter[str]

    def line(self) -> str:
        """Returns the counts as the agent notes them in any memory."""
        return _TALLY + ";".join(f" {trait} {self.helped[trait]}/{n}" for trait, n in self.tried.items())


@dataclass
class Knowledge:
    """What the agent has read. A command from an earlier task may have slots in braces."""

    moves: list[Move] = field(default_factory=list)
    """The moves of the present task."""
    workflow: list[str] = field(default_factory=list)
    """The commands of a task that was won, in order."""
    scoring: list[str] = field(default_factory=list)
    """The commands that raised the score in earlier tasks."""
    harmful: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=lambda: Tally(Counter(), Counter()))
    """The sum of the earlier tasks' tallies."""


@cache
def words_of(text: str) -> list[str]:
    """Returns a text's words and slots in lower case, without articles."""
    return [word for word in _WORD.findall(text.lower()) if word not in ("a", "an", "the")]


def task_line(goal: str) -> str:
    """Returns the line with which a task begins in a transcript."""
    return _NEW_TASK + goal


def parse(text: str) -> Knowledge:
    """Returns all that a text says of the present task and of earlier ones."""
    known = Knowledge()
    for line in text.splitlines():
        commands = _COMMAND.findall(line)
        if line.startswith(_NEW_TASK):  # the moves so far were an earlier task's
            known.scoring += [move.command for move in known.moves if move.gain > 0]
            known.moves = []
        elif line == WON:
            known.workflow = [move.command for move in known.moves]
        elif line == LOST:
            known.harmful += [move.command for move in known.moves[-1:]]
        elif line.startswith(("Key steps", "Steps that worked")):
            known.workflow = known.workflow or commands
        elif line.startswith(("Plan that worked", "The run that got furthest")):
            known.scoring += commands
        elif line.startswith("Avoid"):
            known.harmful += commands
        elif line.startswith("Tools that failed"):
            known.harmful += _FAILED_COMMAND.findall(line)
        elif line.startswith(_TALLY):
            for trait, helped, tried in _COUNT.findall(line.removeprefix(_TALLY)):
                known.tally.helped[trait] += int(helped)
                known.tally.tried[trait] += int(tried)
        elif move := _MOVE.search(line):
            gain, news = {"+1": 1, "-1": -1}.get(move[3], 0), tuple((move[4] or "").split())
            known.moves.append(Move(move[1], move[2], gain, move[3] == "=", news))
    return known
