"""Times and scores any system in the same way. It runs in every peer's Python, so on the standard library."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from itertools import cycle, islice
from math import ceil
from secrets import token_hex
from statistics import fmean, median
from typing import Any, Protocol, TypedDict

TOP = 10
_WARM_TURNS, _WARM_CALLS = 32, 5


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
    routes: Sequence[str]

    def writer(self, space: str, route: str) -> AbstractContextManager[Write]:
        """Each write returns once acknowledged. What is left to do in the background is done on exit."""

    def ingest(self, space: str, turns: list[Turn]) -> None:
        """Returns once every turn can be found by its vector."""

    def search(self, space: str, query: str) -> Hits:
        """For each hit, best first, the labels of the turns that it stands for."""


def found(hits: Hits, evidence: Collection[str]) -> float:
    return len({label for hit in hits[:TOP] for label in hit} & set(evidence)) / len(evidence)


def latency(seconds: Sequence[float]) -> dict[str, float]:
    """The 95th percentile is by nearest rank."""
    p95 = sorted(seconds)[ceil(len(seconds) * 95 / 100) - 1]
    return {"median_ms": median(seconds) * 1000, "p95_ms": p95 * 1000, "count": len(seconds)}


class Driver:
    def __init__(self, system: System, job: Job, clock: Callable[[], float] = time.perf_counter) -> None:
        self._system, self._job, self._clock = system, job, clock
        self._prefix = f"peers-{token_hex(4)}"
        self._spaces = {f"{self._prefix}-{n}": one for n, one in enumerate(job["conversations"])}
        self._first = job["conversations"][0]

    def measure(self, sample_only: bool = False, after_ingest: Callable[[], object] = str) -> dict[str, Any]:
        self._warm_up()
        ingest = self._ingest()
        after_ingest()
        searches = self._search(sample_only)
        writes = {route: self._write(route) for route in self._system.routes}
        return {"write": writes, "ingest": ingest, **searches}

    def _warm_up(self) -> None:
        space = f"{self._prefix}-warm"
        self._system.ingest(space, self._first["turns"][:_WARM_TURNS])
        for turn in self._first["turns"][:_WARM_CALLS]:  # no question, lest its answer be cached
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
                shares.append(found(hits, question["evidence"]))
                if question["sampled"]:
                    sample.append(shares[-1])
        quality = {"all": None if sample_only else fmean(shares), "sample": fmean(sample)}
        return {"search": latency(seconds), "quality": quality}

    def _write(self, route: str) -> dict[str, float]:
        """The texts are new to the system, so that none is spared as a duplicate or by a cache."""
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
