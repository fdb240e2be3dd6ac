"""Times and scores every system in the same way.

It runs in each peer's own Python, so it imports only the standard library.
"""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from itertools import cycle, islice
from math import ceil
from secrets import token_hex
from statistics import fmean, median
from typing import Any, Protocol, TypedDict

TOP = 10
_WARM_TURNS = 32
_WARM_CALLS = 5


class Turn(TypedDict):
    label: str
    text: str
    speaker: str
    session: str
    at: str


class Question(TypedDict):
    text: str
    evidence: list[str]
    sampled: bool


class Conversation(TypedDict):
    turns: list[Turn]
    questions: list[Question]


class Job(TypedDict):
    conversations: list[Conversation]
    writes: int
    pause_seconds: float


Write = Callable[[Turn], object]
Hits = Sequence[Collection[str]]


class System(Protocol):
    """Defines what the driver needs from a system. `routes` names the ways in which it can be written to."""

    routes: Sequence[str]

    def writer(self, space: str, route: str) -> AbstractContextManager[Write]:
        """Provides a function that writes one turn and returns once it is acknowledged.

        Any work that is left in the background is finished when the block ends.
        """

    def ingest(self, space: str, turns: list[Turn]) -> None:
        """Returns once every turn can be found by its vector."""

    def search(self, space: str, query: str) -> Hits:
        """Returns, for each hit from best to worst, the labels of the turns that it stands for."""


def evidence_share(hits: Hits, evidence: Collection[str]) -> float:
    """Returns the share of the evidence that is among the top hits."""
    return len({label for hit in hits[:TOP] for label in hit} & set(evidence)) / len(evidence)


def latency(seconds: Sequence[float]) -> dict[str, float]:
    """Returns the median and the 95th percentile, by nearest rank, in milliseconds."""
    p95 = sorted(seconds)[ceil(len(seconds) * 95 / 100) - 1]
    return {"median_ms": median(seconds) * 1000, "p95_ms": p95 * 1000, "count": len(seconds)}


class Driver:
    """Runs one job on one system."""

    def __init__(self, system: System, job: Job, clock: Callable[[], float] = time.perf_counter) -> None:
        self._system, self._job, self._clock = system, job, clock
        self._prefix = f"peers-{token_hex(4)}"
        self._spaces = {
            f"{self._prefix}-{n}": conversation for n, conversation in enumerate(job["conversations"])
        }
        self._first = job["conversations"][0]

    def measure(
        self, sample_only: bool = False, after_ingest: Callable[[], object] | None = None
    ) -> dict[str, Any]:
        """Warms the system up, and then measures its ingest, its searches and its single writes."""
        self._warm_up()
        ingest = self._ingest()
        if after_ingest:
            after_ingest()
        searches = self._search(sample_only)
        writes = {route: self._write(route) for route in self._system.routes}
        return {"write": writes, "ingest": ingest, **searches}

    def _warm_up(self) -> None:
        space = f"{self._prefix}-warm"
        self._system.ingest(space, self._first["turns"][:_WARM_TURNS])
        for turn in self._first["turns"][:_WARM_CALLS]:  # not a question, whose answer might be cached
            self._system.search(space, turn["text"])

    def _ingest(self) -> dict[str, float]:
        started = self._clock()
        for space, conversation in self._spaces.items():
            self._system.ingest(space, conversation["turns"])
        seconds = self._clock() - started
        turns = sum(len(conversation["turns"]) for conversation in self._spaces.values())
        return {"turns": turns, "seconds": seconds, "turns_per_second": turns / seconds}

    def _search(self, sample_only: bool) -> dict[str, Any]:
        seconds, shares, sample = [], [], []
        for space, conversation in self._spaces.items():
            for question in conversation["questions"]:
                if sample_only and not question["sampled"]:
                    continue
                started = self._clock()
                hits = self._system.search(space, question["text"])
                seconds.append(self._clock() - started)
                shares.append(evidence_share(hits, question["evidence"]))
                if question["sampled"]:
                    sample.append(shares[-1])
        quality = {"all": None if sample_only else fmean(shares), "sample": fmean(sample)}
        return {"search": latency(seconds), "quality": quality}

    def _write(self, route: str) -> dict[str, float]:
        """Times single writes. Each text is new, so that no system can skip it as a duplicate or cache it."""
        seconds = []
        turns = islice(cycle(self._first["turns"]), _WARM_CALLS + self._job["writes"])
        with self._system.writer(f"{self._prefix}-{route}", route) as write:
            for number, turn in enumerate(turns):
                label = f"{route}{number}"
                fresh: Turn = {**turn, "label": label, "text": f"{turn['text']} {label}"}
                started = self._clock()
                write(fresh)
                seconds.append(self._clock() - started)
                time.sleep(self._job["pause_seconds"])
        return latency(seconds[_WARM_CALLS:])
