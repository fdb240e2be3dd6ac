"""Finds the records in a table: CSV with any usual delimiter, and with titles above its header or not."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from treemem._files.names import normalise_name, resolve_fields
from treemem._files.records import KNOWN_SHAPES, MEM0_MARKERS, Record
from treemem_schemas.errors import InvalidInput

MAX_HEADER_LINE = 50
# In a table of one column a comma is part of the text, so the first "delimiter" is one that no text has.
_DELIMITERS = "\x1f,;\t|，；"
_MAX_HEADER_CHARS = 10_000
_MAX_CELL_CHARS = 2**26
# The cells of a code fence, or of the rule under the header, in a table that was pasted from a chat.
_MARKDOWN_CELL = re.compile("```|:?-{3,}:?|")
_EMPTY_CELLS = {"", "null", "none", "nan", "n/a", "#n/a", "na", "nat", "-", "\\n"}


class TableStart(NamedTuple):
    """A file's first lines, read as a table. A blank line is a row with no cells."""

    titles: list[str]
    header: list[str]
    rows: list[list[str]]


def read_table_start(head: list[str]) -> TableStart:
    """Reads a file's first lines as a table. Raises `InvalidInput` if it has no header."""
    skipped, delimiter = _find_header(head)
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    lines = (line[:_MAX_HEADER_CHARS].strip(" \n") for line in head[skipped:])
    header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return TableStart(_titles(head[:skipped]), header, rows)


def read_csv_records(lines: Iterator[str], titles: list[str]) -> Iterator[Record]:
    """Yields each row but blank ones and repeats of the header. The lines above the header go in `titles`."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    head = list(islice(lines, MAX_HEADER_LINE))
    skipped, delimiter = _find_header(head)
    titles[:] = _titles(head[:skipped])
    reader = csv.reader(chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = _Header(next(reader), line)
        while True:
            line = skipped + reader.line_num + 1
            if (cells := next(reader, None)) is None:
                return
            cells = [cell.strip() for cell in cells]
            if not all(map(_MARKDOWN_CELL.fullmatch, cells)) and not header.is_repeated_in(cells):
                yield Record(line, header.name_cells(cells, line))
    except csv.Error as error:
        raise InvalidInput(f"line {line}: not valid CSV ({error}); check its quotes") from None


class _Header:
    """A table's column names. The work for a row depends on the row's length, and not on the header's."""

    def __init__(self, cells: list[str], line: int) -> None:
        self._names = list(map(normalise_name, cells))
        if repeated := [name for name, times in Counter(self._names).items() if name and times > 1]:
            raise InvalidInput(f"line {line}: the column {repeated[0][:40]!r} is there twice")
        known = resolve_fields(dict.fromkeys(self._names))
        if "text" not in known:
            raise _no_header_error(line)
        self._text_column = known["text"]
        self._width = max(number for number, name in enumerate(self._names, 1) if name)
        # These columns decide what a record means even where their cell is empty.
        significant = {*known.values(), *MEM0_MARKERS, "id", "memory"}
        self._always_present = [name for name in self._names if name in significant]

    def is_repeated_in(self, cells: list[str]) -> bool:
        """Returns whether a row is the header again, as in files that were joined."""
        return normalise_name(cells[0]) == self._names[0] and list(map(normalise_name, cells)) == self._names

    def name_cells(self, cells: list[str], line: int) -> dict[str, str | None]:
        """Returns a row's cells by the names of their columns."""
        if any(cells[self._width :]):
            raise InvalidInput(f"line {line}: it has more cells than the header; put quotes around the text")
        row: dict[str, str | None] = dict.fromkeys(self._always_present)
        for index, (name, cell) in enumerate(zip(self._names, cells, strict=False)):
            is_margin = index == 0 and not name  # A first column without a name is a margin or an index.
            if name == self._text_column or (cell.casefold() not in _EMPTY_CELLS and not is_margin):
                row[name or f"column_{index + 1}"] = cell
        return row


def _titles(lines: list[str]) -> list[str]:
    return [line for line in lines if re.search(r"\w", line) and not line.startswith("sep=")]


def _find_header(head: list[str]) -> tuple[int, str]:
    """Returns the index of the line that is most like a header, and its delimiter.

    A title or a row may also begin with a word such as "Notes", so the first candidate is not always right.
    """
    candidates, without_text = [], []
    for index, line in enumerate(head):
        has_rows = index + 1 < len(head) and bool(head[index + 1].strip())
        for delimiter in _DELIMITERS:
            reader = csv.reader([line[:_MAX_HEADER_CHARS]], delimiter=delimiter, skipinitialspace=True)
            cells = next(reader, [])
            known = resolve_fields(dict.fromkeys(cells))
            has_several = len(known) > 1
            if "text" in known and (has_several or not _is_row_of_type_fact(cells)):
                name = normalise_name(known["text"])
                is_like_title = name == "note" or name.endswith("s")
                rank = (has_several, name == "text", not is_like_title, has_rows, -index, len(known))
                candidates.append((rank, index, delimiter))
            elif has_several:
                without_text.append(index)
    if candidates:
        (has_several, *_), index, delimiter = max(candidates, key=itemgetter(0))
        # A weak candidate below a header that lacks a text column is one of that header's rows.
        if has_several or not without_text or index <= without_text[0]:
            return index, delimiter
    suspects = without_text or [index for index, line in enumerate(head) if line.strip()] or [0]
    raise _no_header_error(suspects[0] + 1)


def _is_row_of_type_fact(cells: list[str]) -> bool:
    """Returns whether `fact` is the type of a row, such as "Lives in Oslo,fact", and not a column's name."""
    has_fact = any(normalise_name(cell) in ("fact", "事实") for cell in cells[1:])
    return has_fact and not re.fullmatch(r"[A-Za-z_#]*|序号|编号", cells[0].strip())


def _no_header_error(line: int) -> InvalidInput:
    return InvalidInput(
        f"line {line}: expected JSON, or a header with a column named text, memory, fact, content or 内容; "
        f"for a document, give --format text or call add_document. {KNOWN_SHAPES}"
    )
