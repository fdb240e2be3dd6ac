"""Compares runs: finds the steps that they share, and turns the values in which they differ into slots."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

from treemem_core.extraction.lessons.calls import Call
from treemem_core.languages.terms import UNSPACED, segment_chinese

T = TypeVar("T")
# A step is no detour if all the runs took it, or if most did and those are at least this many.
_MIN_RUNS_OF_A_STEP = 3
_UNNAMED_SLOT = re.compile(r"\{value[0-9]+\}")
_MARKS = r"\s,;，。；！？`\"()"
# A space, and then a run of an unspaced script, or else a word or a mark.
_WORD = re.compile(rf"( ?)(?:([{UNSPACED}]+)|([^{_MARKS}{UNSPACED}]*[^{_MARKS}{UNSPACED}.!?]|\S))")


def shared_steps(runs: Sequence[Sequence[T]], likeness: Callable[[T, T], float]) -> list[dict[int, T]]:
    """Returns the steps that are no detours, in the order of the shortest run that has the most of them.

    Each step is given as each run took it, by the run's number. `likeness` is 0 for steps that are not the
    same step. If the runs share no step, the result is the shortest run.
    """
    numbers = sorted((number for number, run in enumerate(runs) if run), key=lambda n: (len(runs[n]), -n))
    if not numbers:
        return []
    needed = min(len(numbers), max(_MIN_RUNS_OF_A_STEP, len(numbers) // 2 + 1))

    def steps_of(base: int) -> list[dict[int, T]]:
        steps = [{base: step} for step in runs[base]]
        for number in numbers:
            if number != base:
                for place, other_place in _pairs(runs[base], runs[number], likeness).items():
                    steps[place][number] = runs[number][other_place]
        return [step for step in steps if len(step) >= needed]

    # A step that enough runs took is in at least one of these.
    candidates = [steps_of(base) for base in numbers[: len(numbers) - needed + 1]]
    return max(candidates, key=len) or [{numbers[0]: step} for step in runs[numbers[0]]]


def _pairs(first: Sequence[T], second: Sequence[T], likeness: Callable[[T, T], float]) -> dict[int, int]:
    """Pairs the steps of two runs by their places: the most alike first, and among equals the latest.

    The latest try at a step is the one that let the run go on.
    """
    candidates = [(likeness(a, b), i, j) for i, a in enumerate(first) for j, b in enumerate(second)]
    pairs: dict[int, int] = {}
    for value, i, j in sorted(candidates, reverse=True):
        if value and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs


class Slots:
    """Names the slots of one lesson. Two places that had the same value in each run get the same slot."""

    def __init__(self) -> None:
        self._values_by_name: dict[str, dict[int, str]] = {}

    def call(self, calls: Mapping[int, Call]) -> Call:
        """Returns one call that stands for the calls of several runs, with the arguments that all gave."""
        first = next(iter(calls.values()))
        arguments = {}
        for key in first.arguments:
            if all(key in call.arguments for call in calls.values()):
                values = {run: call.arguments[key] for run, call in calls.items()}
                is_constant = len(set(values.values())) == 1
                arguments[key] = (
                    self.text(values) if first.commands or is_constant else self._slot(values, key)
                )
        return Call(tool=first.tool, arguments=arguments)

    def text(self, texts: Mapping[int, str]) -> str:
        """Returns the words that the runs' texts share, with a slot wherever each has words of its own."""
        words = {run: words_of(text) for run, text in texts.items()}
        first = next(iter(words))
        shared = shared_words(list(texts.values()))
        gaps = {run: _gaps(own, shared) for run, own in words.items()}
        pieces = []
        for place, (gap, word) in enumerate(gaps[first]):
            values = {run: gaps[run][place][0] for run in words}
            if all(values.values()):
                pieces.append((" " if gap.startswith(" ") else "") + self._slot(values, ""))
            pieces.append(word)
        return "".join(pieces).strip()

    def _slot(self, values: Mapping[int, str], key: str) -> str:
        """Returns the slot for some values, named after their argument if they have one."""
        plain = {run: value.strip(" \"'").casefold() for run, value in values.items()}
        for name, known in self._values_by_name.items():
            if len(runs := known.keys() & plain.keys()) > 1 and all(known[run] == plain[run] for run in runs):
                return f"{{{name}}}"
        name, number = key, 1 if key else 0
        while not name or name in self._values_by_name:
            number += 1
            name = f"{key or 'value'}{number}"
        self._values_by_name[name] = plain
        return f"{{{name}}}"


def renumber_slots(text: str) -> str:
    """Numbers the slots that have no argument's name in the order in which a text has them."""
    numbers: dict[str, int] = {}
    return _UNNAMED_SLOT.sub(lambda slot: f"{{value{numbers.setdefault(slot[0], len(numbers) + 1)}}}", text)


def shared_words(texts: Sequence[str]) -> list[str]:
    """Returns the words that all the texts have, in the same order."""
    shared, *others = ([word.strip().casefold() for word in words_of(text)] for text in texts)
    for other in others:
        blocks = SequenceMatcher(None, shared, other, autojunk=False).get_matching_blocks()
        shared = [word for start, _, size in blocks for word in shared[start : start + size]]
    return shared


def words_of(text: str) -> list[str]:
    """Splits a text into words, each with the space before it."""
    words = []
    for space, unspaced, word in _WORD.findall(text):
        first, *rest = segment_chinese(unspaced) if unspaced else [word]
        words += [space + first, *rest]
    return words


def _gaps(words: list[str], shared: list[str]) -> list[tuple[str, str]]:
    """Returns each shared word as a text has it, after the text's own words before it. The last is empty."""
    gaps: list[tuple[str, str]] = []
    own = ""
    for word in words:
        if len(gaps) < len(shared) and word.strip().casefold() == shared[len(gaps)]:
            gaps.append((own, word))
            own = ""
        else:
            own += word
    return [*gaps, (own, "")]
