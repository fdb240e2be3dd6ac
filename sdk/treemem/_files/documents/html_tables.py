"""Collects the cells of an HTML table, and finds the column of each where cells span several."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from turbohtml import Token, TokenType

from treemem._files.documents.blocks import Block, table_rows

ROW_GROUPS = {"thead", "tbody", "tfoot"}
# Spans count only within this many columns, so that a small page cannot describe a huge table.
_MAX_SPANNED_COLUMNS = 100
_MAX_HEADER_ROWS = 5
_MAX_SPAN = 65534


@dataclass(eq=False)
class _Cell:
    is_heading: bool
    columns: int
    rows: int
    text: str = ""


class Table:
    """A table that is being read."""

    def __init__(self) -> None:
        # The rows of each `<thead>`, `<tbody>` or `<tfoot>`. No cell spans two of those.
        self._groups: list[list[list[_Cell]]] = [[]]
        self._in_head = False

    def follow(self, token: Token) -> None:
        """Reads a tag, which may begin a group of rows, a row or a cell."""
        is_start, rows = token.type is TokenType.START_TAG, self._groups[-1]
        if token.tag in ROW_GROUPS:
            self._groups.append([])
            self._in_head = is_start and token.tag == "thead"
        elif is_start and token.tag in ("tr", "td", "th"):
            if token.tag == "tr" or not rows:
                rows.append([])
            if token.tag != "tr":
                # A rowspan of 0 runs to the end of its group.
                spans = _span(token, "colspan") or 1, _span(token, "rowspan") or _MAX_SPAN
                rows[-1].append(_Cell(self._in_head or token.tag == "th", *spans))

    def fill_cell(self, text: str) -> None:
        """Gives the last cell its text."""
        self._groups[-1][-1][-1].text = " ".join(text.split())

    def blocks(self) -> Iterator[Block]:
        """Yields the header and the rows. A column's name joins the headings above it."""
        rows = filter(None, chain.from_iterable(map(_with_spans_filled, self._groups)))
        row = next(rows, None)
        while row and _is_banner(row):
            yield Block(row[0].text)
            row = next(rows, None)
        header: list[list[_Cell]] = []
        while row and _extends_header(header, row):
            header.append(row)
            row = next(rows, None)
        names = [
            " ".join(_texts([above[column] for above in header if column < len(above)]))
            for column in range(max(map(len, header), default=0))
        ]
        body = chain([row] if row else [], rows)
        yield from table_rows(names, (_row_texts(cells, len(names)) for cells in body))


def _span(token: Token, name: str) -> int:
    value = str(token.attr(name) or "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else 1


def _with_spans_filled(rows: list[list[_Cell]]) -> Iterator[list[_Cell]]:
    """Yields each row with a cell for each column. A cell that spans several places stands in all of them."""
    # By column: a cell that reaches down from an earlier row, and the index of the first row below it.
    reaching: dict[int, tuple[_Cell, int]] = {}
    for index, cells in enumerate(rows):
        placed = {column: cell for column, (cell, end) in reaching.items() if index < end}
        column = 0
        for cell in cells:
            while column in placed:
                column += 1
            for spanned in range(column, max(column + 1, min(column + cell.columns, _MAX_SPANNED_COLUMNS))):
                placed[spanned] = cell
                if cell.rows > 1 and spanned < _MAX_SPANNED_COLUMNS:
                    reaching[spanned] = cell, index + cell.rows
        yield [placed.get(column) or _Cell(False, 1, 1) for column in range(max(placed, default=-1) + 1)]


def _is_banner(row: list[_Cell]) -> bool:
    """Returns whether a row is one cell across several columns, such as a title."""
    return len(row) > 1 and row[0] is row[-1]


def _extends_header(header: list[list[_Cell]], row: list[_Cell]) -> bool:
    """Returns whether a row has only headings, and is the first or subdivides the row above it."""
    if len(header) >= _MAX_HEADER_ROWS or _is_banner(row) or not any(cell.is_heading for cell in row):
        return False
    is_expected = not header or any(cell.columns > 1 or cell.rows > 1 for cell in header[-1])
    return is_expected and all(cell.is_heading or not cell.text for cell in row)


def _row_texts(row: list[_Cell], width: int) -> list[str]:
    """Returns a text for each column if the row fits the header, or else one text, which gets no label."""
    if len(row) == width and not _is_banner(row):
        return [cell.text for cell in row]
    return [" | ".join(_texts(row))]


def _texts(cells: list[_Cell]) -> list[str]:
    """Returns the text of each distinct cell that has one."""
    return [cell.text for cell in dict.fromkeys(cells) if cell.text]
