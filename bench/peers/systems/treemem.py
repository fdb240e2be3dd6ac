"""Runs treemem through its client. It extracts no facts, like the peers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from peers.driver import Hits, Turn, Write
from treemem import Memory, Receipt

_SETTLE_SECONDS = 600


class Treemem:
    def __init__(self, memory: Memory, extract: bool) -> None:
        self._extract = extract
        self._space = cache(memory.space)
        self._labels: dict[str, str] = {}
        self._kafka = os.environ.get("TREEMEM_KAFKA", "")
        self.routes = ["kafka", "api"] if self._kafka else ["api"]

    @contextmanager
    def writer(self, space: str, route: str) -> Iterator[Write]:
        with Memory(space, kafka=self._kafka if route == "kafka" else "") as memory:
            yield lambda turn: self._observe(memory, turn)
            memory.settle(timeout=_SETTLE_SECONDS)

    def ingest(self, space: str, turns: list[Turn]) -> None:
        memory = self._space(space)
        with memory.batch():
            self._labels |= {self._observe(memory, turn).id: turn["label"] for turn in turns}
        memory.settle(timeout=_SETTLE_SECONDS)

    def search(self, space: str, query: str) -> Hits:
        """Counts an extracted fact as a hit on the turn that it came from."""
        hits = self._space(space).recall(query)
        return [[self._labels.get(id, id) for id in (hit.id, *hit.sources[:1])] for hit in hits]

    def _observe(self, memory: Memory, turn: Turn) -> Receipt:
        return memory.observe(
            turn["text"], turn["session"], speaker=turn["speaker"], at=turn["at"], extract=self._extract
        )


@contextmanager
def start(_: str, extract: bool = False) -> Iterator[Treemem]:
    with Memory("peers") as memory:
        yield Treemem(memory, extract)
