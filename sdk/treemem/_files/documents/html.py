"""Reads an HTML page: its title, headings, paragraphs, lists, tables and code, without its navigation."""

from collections.abc import Iterator
from dataclasses import dataclass

from turbohtml import Token, TokenType

from treemem._files.documents.blocks import Block, table_rows
from treemem_schemas.html import HEADINGS, LISTS, TEXT_BLOCKS, visible_tokens

_LEVELS = {"title": 0} | {tag: int(tag[1]) for tag in HEADINGS}
_CONTAINERS = {"section", "article", "main", "aside", "header", "footer", "blockquote", "figure", "form"}
_CAPTIONS = {"caption", "figcaption", "summary", "legend", "address"}
# A tag of one of these ends the text before it.
_BOUNDARIES = {"title", "hr", "nav", "tr", "td", "th", *TEXT_BLOCKS, *LISTS, *_CONTAINERS, *_CAPTIONS}
_FOLLOWED_BY_SPACE = {"button", "label", "option"}
# Many sites put one of these beside each heading, as a link to it.
_PERMALINK_SIGNS = "¶§🔗\u200b "
_MAX_INDENTS = 8


def read_html(html: str) -> Iterator[Block]:
    """Yields the blocks of a page, or of a part of one."""
    reader = _PageReader()
    for token in _without_navigation(html):
        yield from reader.feed(token)
    yield from reader.finish()


def _without_navigation(html: str) -> Iterator[Token]:
    """Yields the visible tokens outside `<nav>`. The text of one that is never closed is kept."""
    held: list[Token] | None = None
    for token in visible_tokens(html):
        if token.tag == "nav" and token.type is TokenType.END_TAG:
            held = None
        elif held is not None:
            held.append(token)
            continue
        elif token.tag == "nav":
            held = []
        yield token
    yield from held or ()


@dataclass
class _Table:
    """The rows of the table that is being read. The first is its header if all of its cells are `<th>`."""

    rows: list[list[str]]
    has_header: bool = True

    def blocks(self) -> Iterator[Block]:
        rows = [[" ".join(cell.split()) for cell in row] for row in self.rows if row]
        return table_rows(rows[0], rows[1:]) if rows and self.has_header else table_rows([], rows)


class _PageReader:
    """Turns a stream of tokens into blocks.

    A table that holds a heading, code or another table only lays out the page, and is read as paragraphs.
    """

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._level: int | None = None
        self._is_code = False
        # For each open list: the number of its last item, or None if it has bullets.
        self._lists: list[int | None] = []
        self._marker = ""
        self._follows_break = False
        self._table: _Table | None = None
        self._in_cell = False

    def feed(self, token: Token) -> Iterator[Block]:
        """Reads one token, and yields the blocks that it completes."""
        tag, is_start = token.tag, token.type is TokenType.START_TAG
        if tag is None:
            self._parts.append(token.data or "")
        elif tag == "img":
            self._parts.append(f" {token.attr('alt') or ''} ")
        elif tag == "br" and self._is_code:
            self._parts.append("\n")
        elif tag in _FOLLOWED_BY_SPACE or self._only_parts_words(tag):
            self._parts.append(" ")
        elif tag in _BOUNDARIES:
            yield from self._end_text()
            if self._table and (tag in _LEVELS or tag in ("table", "pre")):
                yield from self._table.blocks()
                self._table = None
            self._follows_break = tag == "br"
            self._level = _LEVELS.get(tag) if is_start else None
            self._is_code = is_start if tag == "pre" else self._is_code
            self._follow_lists(token, is_start)
            self._follow_table(tag, is_start)

    def finish(self) -> Iterator[Block]:
        """Yields what is left at the end of the page."""
        yield from self._end_text()
        if self._table:
            yield from self._table.blocks()

    def _only_parts_words(self, tag: str) -> bool:
        """Returns whether a tag that would end a block stands inside a heading or a cell, which goes on."""
        if self._level is not None:
            return tag in ("br", "div")
        return (
            self._in_cell and tag in _BOUNDARIES and tag not in ("table", "tr", "td", "th", "pre", *_LEVELS)
        )

    def _end_text(self) -> Iterator[Block]:
        raw, self._parts = "".join(self._parts), []
        text = raw.strip("\n") if self._is_code else " ".join(raw.split())
        if self._table and self._in_cell:
            self._table.rows[-1].append(text)
        elif text and self._level is not None:
            yield Block(text.strip(_PERMALINK_SIGNS), level=self._level)
        elif text:
            yield Block(self._marker + text, is_item=bool(self._marker or self._follows_break))
            self._marker = ""
        self._in_cell = False

    def _follow_lists(self, token: Token, is_start: bool) -> None:
        if token.tag in ("ul", "ol") and is_start:
            first = str(token.attr("start") or "")
            count = int(first) - 1 if first.isdecimal() and len(first) < 10 else 0
            self._lists.append(count if token.tag == "ol" else None)
        elif token.tag in ("ul", "ol"):
            del self._lists[-1:]
            self._marker = ""
        elif token.tag == "li" and is_start:
            number = self._lists[-1] if self._lists else None
            if number is not None:
                self._lists[-1] = number + 1
            indent = "  " * min(len(self._lists) - 1, _MAX_INDENTS)
            self._marker = f"{indent}- " if number is None else f"{indent}{number + 1}. "

    def _follow_table(self, tag: str, is_start: bool) -> None:
        if tag == "table" and is_start:
            self._table = _Table([[]])
        elif self._table and tag == "tr" and self._table.rows[-1]:
            self._table.rows.append([])
        elif self._table and tag in ("td", "th") and is_start:
            self._in_cell = True
            if tag == "td" and len(self._table.rows) == 1:
                self._table.has_header = False
