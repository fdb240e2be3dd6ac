"""The records of a table: CSV, with whatever separates its cells and whatever stands above its header."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

from treemem._files.items import Record, field_of, names_in, tidy
from treemem_schemas.errors import InvalidInput

_DELIMITERS = ",;\t|，；"
# In a table of one column, a comma is part of the text.
_NO_DELIMITER = "\x1f"
_HEADER_WITHIN, _LONGEST_CELL = 50, 2**26
_NOTHING = {"", "null", "none", "nan", "n/a", "#n/a", "na", "nat", "-", "\\n"}


def rows(lines: Iterator[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    head = list(islice(lines, _HEADER_WITHIN))
    above, delimiter = _find_header(head)
    reader = csv.reader(chain(head[above:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        header = list(map(tidy, next(reader)))
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise InvalidInput(f"line {line}: the column {twice[0]!r} is there twice")
        text = names_in(dict.fromkeys(header))["text"]
        while True:
            line = above + reader.line_num + 1
            if (cells := next(reader, None)) is None:
                return
            cells = [cell.strip() for cell in cells]
            if cells[:1] == ["```"] and not any(cells[1:]):  # a table that was pasted from a chat
                continue
            if any(cells) and not (tidy(cells[0]) == header[0] and list(map(tidy, cells)) == header):
                yield Record(line, _named(line, header, text, cells))
    except csv.Error as error:
        raise InvalidInput(f"line {line}: not valid CSV ({error}); check its quotes") from None


def _named(line: int, header: list[str], text: str, cells: list[str]) -> dict[str, str | None]:
    # A column with no name is a margin or an index if it comes first, and otherwise a sign of a split cell.
    named = max(number for number, name in enumerate(header, 1) if name)
    if any(cells[named:]):
        raise InvalidInput(f"line {line}: it has more cells than the header; put quotes around the text")
    row: dict[str, str | None] = dict.fromkeys(filter(None, header))
    for number, (name, cell) in enumerate(zip(header, cells, strict=False)):
        if name == text or (cell.casefold() not in _NOTHING and (name or number)):
            row[name or f"column_{number + 1}"] = cell
    return row


def _find_header(head: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most known names, a text's among them."""
    best, found = (0, 0), None
    for number, line in enumerate(head):
        for delimiter in (_NO_DELIMITER, *_DELIMITERS):
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            fields = {known[0] for cell in cells if (known := field_of(cell))}
            # A title such as "Notes" is a header of one column, which a wider one below it outdoes.
            score = (len(fields), min(sum(map(bool, cells)), 2))
            if "text" in fields and score > best:
                best, found = score, (number, delimiter)
        if best[1] > 1:
            break
    if not found:
        line_number = next((number for number, line in enumerate(head, 1) if line.strip()), 1)
        raise InvalidInput(
            f"line {line_number}: expected JSON, or a header with a column named text, memory, fact, "
            "content or 内容"
        )
    return found
