"""Collections that move what they hold to a temporary file, so that a large space's replay fits in memory.

The files have no name, so they go when the collection does, or its process.
"""

import os
import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from copy import copy
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Self, TypeVar, overload

from treemem_core.tree.draft import LoadFailed

T = TypeVar("T")
IN_MEMORY_ITEMS = 8000
"""A collection with no more items than this has no file."""
PAGE_ITEMS = 500
"""A list reads this many items from its file at once."""


class SpillingList(Sequence[T]):
    """A list that is only appended to. Once it is long, all but its latest items are in a file.

    An item that is read from the file is a copy.
    """

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file: IO[bytes] | None = None
        self._page_offsets = [0]
        self._latest: list[T] = []
        self._start = 0  # A slice leaves out this many items.
        self._read_page: tuple[int, list[T]] = -1, []
        self.extend(items)

    def __len__(self) -> int:
        return self._spilled_count + len(self._latest) - self._start

    def __iter__(self) -> Iterator[T]:
        first_page = min(self._start, self._spilled_count) // PAGE_ITEMS
        pages = (self._page(number) for number in range(first_page, len(self._page_offsets)))
        return islice((item for page in pages for item in page), self._start - first_page * PAGE_ITEMS, None)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> T | Self:
        """Returns an item, or the items from one on. Such a slice is void once the list has grown."""
        if isinstance(index, slice):
            assert index.stop is None and index.step is None, "a slice runs to the end"
            rest = copy(self)
            rest._start += index.indices(len(self))[0]
            return rest
        index = self._start + range(len(self))[index]
        number = min(index, self._spilled_count) // PAGE_ITEMS
        return self._page(number)[index - number * PAGE_ITEMS]

    def append(self, item: T) -> None:
        """Adds an item at the end."""
        self._latest.append(item)
        if len(self._latest) > (PAGE_ITEMS if self._file else IN_MEMORY_ITEMS):
            self._spill()

    def extend(self, items: Iterable[T]) -> None:
        """Adds items at the end."""
        for item in items:
            self.append(item)

    @property
    def _spilled_count(self) -> int:
        return (len(self._page_offsets) - 1) * PAGE_ITEMS

    def _spill(self) -> None:
        self._file = self._file or TemporaryFile()  # noqa: SIM115
        while len(self._latest) >= PAGE_ITEMS:
            pickle.dump(self._latest[:PAGE_ITEMS], self._file)
            self._page_offsets.append(self._file.tell())
            del self._latest[:PAGE_ITEMS]
        self._file.flush()

    def _page(self, number: int) -> list[T]:
        """Returns a page of the file. The one after its last holds the latest items."""
        if not self._file or number == len(self._page_offsets) - 1:
            return self._latest
        if (read_page := self._read_page)[0] != number:
            start, stop = self._page_offsets[number : number + 2]
            read_page = self._read_page = (
                number,
                pickle.loads(os.pread(self._file.fileno(), stop - start, start)),
            )
        return read_page[1]


class SpillingDict(MutableMapping[str, T]):
    """A dict whose items move to a file when `spill` finds it full. A value that is read there is a copy."""

    def __init__(self) -> None:
        self._latest: dict[str, T] = {}
        self._file: sqlite3.Connection | None = None

    def __getitem__(self, key: str) -> T:
        if key in self._latest or not self._file:
            return self._latest[key]
        try:
            row = self._file.execute("SELECT value FROM items WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error as error:
            raise LoadFailed from error
        if row is None:
            raise KeyError(key)
        value: T = pickle.loads(row[0])
        return value

    def __setitem__(self, key: str, value: T) -> None:
        self._latest[key] = value

    def __delitem__(self, key: str) -> None:
        raise TypeError("the fold never removes a record")

    def __iter__(self) -> Iterator[str]:
        yield from self._latest
        spilled = self._file.execute("SELECT key FROM items") if self._file else ()
        yield from (key for (key,) in spilled if key not in self._latest)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def spill(self) -> None:
        """Moves the items to the file if they are many. No value may be edited in place afterwards."""
        if len(self._latest) <= IN_MEMORY_ITEMS:
            return
        if not self._file:
            self._file = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._file.close)
            self._file.executescript(
                "PRAGMA journal_mode = OFF; CREATE TABLE items (key TEXT PRIMARY KEY, value)"
            )
        with self._file:
            rows = ((key, pickle.dumps(self._latest[key])) for key in sorted(self._latest))
            self._file.executemany("INSERT OR REPLACE INTO items VALUES (?, ?)", rows)
        self._latest = {}
