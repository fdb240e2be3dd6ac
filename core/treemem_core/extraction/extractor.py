"""Defines what an extractor is."""

from collections.abc import Iterable
from typing import Protocol

from treemem_core.extraction.reader import Reader
from treemem_core.extraction.reconciling import Fact
from treemem_core.tree.state import NodeState


class Extractor(Protocol):
    def extract(self, reader: Reader, turns: list[NodeState]) -> Iterable[Fact]: ...
