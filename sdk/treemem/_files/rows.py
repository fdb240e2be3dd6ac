"""The records of a table: CSV, with whatever separates its cells and whatever stands above its header."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

from treemem._files.items import Record, names_in, tidy
from treemem_schemas.errors import InvalidInput

_DELIMITERS = ",;\t|，；"
# In a table of one column, a comma is part of the text.
_NO_DELIMITER = "\x1f"
_HEADER_WITHIN, _LONGEST_CELL = 50, 2**26
_MARKDOWN = re.compile("```|:?-{3,}:?|")
_NOTHING = {"", "null", "none", "nan", "n/a", "#n/a", "na", "nat", "-", "\\n"}


def rows(lines: Iterator[str], titles: list[str]) -> Iterator[Record]:
    """`titles` gets the lines above the header."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    head = list(islice(lines, _HEADER_WITHIN))
    above, delimiter = _find_header(head)
    titles[:] = [line for line in head[:above] if re.search(r"\w", line) and not line.startswith("sep=")]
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
            if all(map(_MARKDOWN.fullmatch, cells)):  # a table that was pasted from a chat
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
    """The line that is most like a header, and its delimiter. A title or a row may begin with "Notes" too."""
    found, textless = [], []
    for number, line in enumerate(head):
        for delimiter in (_NO_DELIMITER, *_DELIMITERS):
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            names = names_in(dict.fromkeys(cells))
            if "text" not in names:
                textless += [number] * (len(names) > 1)
            elif len(names) > 1 or not _is_typed_row(cells):
                name, has_rows = tidy(names["text"]), bool("".join(head[number + 1 : number + 2]).strip())
                like_a_title = name == "note" or name.endswith("s")
                likeness = (len(names) > 1, name == "text", not like_a_title, has_rows, -number, len(names))
                found.append((likeness, number, delimiter))
    best = max(found, key=itemgetter(0), default=None)
    if not best or (textless and textless[0] < best[1] and not best[0][0]):
        number = textless[0] if textless else next((n for n, line in enumerate(head) if line.strip()), 0)
        raise InvalidInput(
            f"line {number + 1}: expected JSON, or a header with a column named text, memory, fact, "
            "content or 内容"
        )
    return best[1:]


def _is_typed_row(cells: list[str]) -> bool:
    """`fact` names a column, but it is also the type of a row that has no header above it."""
    return any(tidy(cell) in ("fact", "事实") for cell in cells[1:]) and not re.fullmatch(
        r"[A-Za-z_#]*|序号|编号", cells[0].strip()
    )
