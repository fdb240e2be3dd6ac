"""Reads an HTML page: its title, headings, paragraphs, lists, tables and code, without its navigation."""

import re
from collections.abc import Iterator

from turbohtml import Token, TokenType

from treemem._files.documents.blocks import Block
from treemem._files.documents.html_styles import styled_tokens
from treemem._files.documents.html_tables import ROW_GROUPS, Table
from treemem_schemas.errors import InvalidInput
from treemem_schemas.html import HEADINGS, LISTS, TEXT_BLOCKS, visible_tokens

_LEVELS = {"title": 0} | {tag: int(tag[1]) for tag in HEADINGS}
_CONTAINERS = {"section", "article", "main", "aside", "header", "footer", "blockquote", "figure", "form"}
_CAPTIONS = {"caption", "figcaption", "summary", "legend", "address"}
_TABLE_PARTS = {"tr", "td", "th", *ROW_GROUPS}
# A tag of one of these ends the text before it.
_BOUNDARIES = {"title", "hr", "nav", *_TABLE_PARTS, *TEXT_BLOCKS, *LISTS, *_CONTAINERS, *_CAPTIONS}
_FOLLOWED_BY_SPACE = {"button", "label", "option"}
# Many sites put one of these beside each heading, as a link to it.
_PERMALINK_SIGNS = "¶§🔗\u200b "
_MAX_INDENTS = 8
_SCRIPT = re.compile(r"<script\b", re.IGNORECASE)
# A page with scripts and less text than this may show only a placeholder, such as "Loading".
_MIN_SCRIPTED_PAGE_CHARS = 40
_SCRIPT_ADVICE = "scripts are not run, so if they draw the page, print it to PDF in a browser and add that"


def read_page(html: str, notices: list[str]) -> Iterator[Block]:
    """Yields a whole page's blocks. A page that leaves its text to scripts is refused, or gets a notice."""
    body_chars = 0
    for block in read_html(html):
        body_chars += 0 if block.level == _LEVELS["title"] else len(block.text)
        yield block
    if body_chars < _MIN_SCRIPTED_PAGE_CHARS and _SCRIPT.search(html):
        if not body_chars:
            raise InvalidInput(f"the page has no text in its body; {_SCRIPT_ADVICE}")
        notices.append(f"the page has hardly any text; {_SCRIPT_ADVICE}")


def read_html(html: str) -> Iterator[Block]:
    """Yields the blocks of a page, or of a part of one."""
    reader = _PageReader()
    for token in styled_tokens(_without_navigation(html), {"img", *_FOLLOWED_BY_SPACE, *_BOUNDARIES}):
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
        self._table: Table | None = None
        self._in_cell = False

    def feed(self, token: Token | str) -> Iterator[Block]:
        """Reads one tag or one run of text, and yields the blocks that it completes."""
        if isinstance(token, str):
            self._parts.append(token)
            return
        tag, is_start = token.tag or "", token.type is TokenType.START_TAG
        if tag == "img":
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
            self._follow_table(token, is_start)

    def finish(self) -> Iterator[Block]:
        """Yields what is left at the end of the page."""
        yield from self._end_text()
        if self._table:
            yield from self._table.blocks()

    def _only_parts_words(self, tag: str) -> bool:
        """Returns whether a tag that would end a block stands inside a heading or a cell, which goes on."""
        if self._level is not None:
            return tag in ("br", "div")
        return self._in_cell and tag in _BOUNDARIES and tag not in ("table", "pre", *_TABLE_PARTS, *_LEVELS)

    def _end_text(self) -> Iterator[Block]:
        raw, self._parts = "".join(self._parts), []
        text = raw.strip("\n") if self._is_code else " ".join(raw.split())
        if self._table and self._in_cell:
            self._table.fill_cell(text)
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

    def _follow_table(self, token: Token, is_start: bool) -> None:
        if token.tag == "table" and is_start:
            self._table = Table()
        elif self._table:
            self._table.follow(token)
            self._in_cell = is_start and token.tag in ("td", "th")
