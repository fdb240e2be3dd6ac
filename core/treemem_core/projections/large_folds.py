"""Folds a space of any size from its start, with the parts of its tree that grow in temporary files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, cast

from treemem_core.projections import spilling
from treemem_core.projections.spilling import SpillingDict, SpillingList
from treemem_core.tree.erasure import last_reset, note_blanked
from treemem_core.tree.fold import fold
from treemem_core.tree.state import JournalLine, SpaceState, Tree
from treemem_schemas.events import Entry
from treemem_schemas.position import Position

_RUN_ENTRIES = 2000


class LargeFold:
    """Holds a tree while a space's entries are folded into it.

    Attributes:
        tree: Starts as the last `erase_all` leaves it.
        entries: Those to fold, from that `erase_all` on.
    """

    def __init__(self, tenant: str, name: str, entries: Sequence[Entry], outcomes_only: bool) -> None:
        """With `outcomes_only`, the tree serves only to tell how each event ended, and what is erased.

        It then has no history, and none of it need be in memory. Otherwise its nodes and their history are.
        """
        self.tree, self._outcomes_only = Tree(SpaceState(tenant=tenant, name=name)), outcomes_only
        self._spilling_dicts: list[SpillingDict[Any]] = []
        if len(entries) > spilling.IN_MEMORY_ITEMS:
            # The fold only appends to the journal, and only looks records up and replaces them.
            self.tree.journal = cast(list[JournalLine], SpillingList())
            for part in ("seen", "nodes", "usage") if outcomes_only else ("seen",):
                self._spilling_dicts.append(SpillingDict())
                setattr(self.tree, part, self._spilling_dicts[-1])
        start, self.tree.space.reset = last_reset(entries)
        for run in self._in_runs(islice(entries, start)):
            note_blanked(self.tree, run)
        self.entries = entries[start:]

    def fold(self, entries: Iterable[Entry], skipped: Collection[Position]) -> Tree:
        """Folds the next entries, and returns the tree."""
        for run in self._in_runs(entries):
            fold(self.tree, run, skipped)
            if self._outcomes_only:
                self.tree.history.clear()
        return self.tree

    def _in_runs(self, entries: Iterable[Entry]) -> Iterator[list[Entry]]:
        """Yields the entries in runs, and makes room between them. A tree that is all in memory needs one."""
        remaining, size = iter(entries), _RUN_ENTRIES if self._spilling_dicts else None
        while run := list(islice(remaining, size)):
            yield run
            for records in self._spilling_dicts:
                records.spill()
