"""Reads Markdown. Headings and tables are rewritten, and all else is kept as it was typed."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from treemem._files.documents.blocks import Block, ends_sentence, table_rows, unwrap
from treemem._files.documents.html import read_html

# Only a heading's inline markup is parsed. Without the rule `reference`, a link's definition stays as text.
_BLOCK_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
_INLINE_PARSER = MarkdownIt("commonmark")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:)(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# Markdown does not take these for headings, but people write them as such: "##Pump", "#水泵" and "**Pump**".
_HEADING_WITHOUT_SPACE = re.compile(r"(#{2,6}|#(?=[\u3400-\u9fff]))([^#]+)")
_BOLD_LINE = re.compile(r"\*\*([^*]+)\*\*")
_BOLD_LEVEL = 7
_WINDOW_LINES = 2000
_MAX_PARSED_HEADING_CHARS = 1000


def read_markdown(text: str) -> Iterator[Block]:
    """Yields the blocks of a Markdown document."""
    if front_matter := _FRONT_MATTER.match(text):
        yield Block(front_matter[1])
        text = text[front_matter.end() :]
    for tokens, source in _top_level_blocks(text.split("\n")):
        token = tokens[0]
        match token.type:
            case "heading_open":
                yield Block(_plain_text(tokens[1].content), level=int(token.tag[1]))
            case "paragraph_open":
                yield from _paragraph(source)
            case "table_open":
                header, *rows = _rows(tokens)
                yield from table_rows(header, rows)
            case "html_block":
                yield from read_html(token.content)
            case "hr":
                pass
            case _:
                yield Block("\n".join(source))


def _top_level_blocks(lines: list[str]) -> Iterator[tuple[list[Token], list[str]]]:
    """Yields each block's tokens and lines. Tokens are large, so it parses a window of lines at a time."""
    offset, size = 0, _WINDOW_LINES
    while offset < len(lines):
        window, is_last = lines[offset : offset + size], offset + size >= len(lines)
        tokens = _BLOCK_PARSER.parse("\n".join(window))
        starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.map]
        # The last block may go on past the window, so the next window begins with it.
        stop_line = 0
        for start, stop in pairwise([*starts, len(tokens)] if is_last else starts):
            first_line, stop_line = tokens[start].map or (0, 0)
            yield tokens[start:stop], window[first_line:stop_line]
        if is_last:
            return
        offset, size = offset + stop_line, _WINDOW_LINES if stop_line else 2 * size


def _paragraph(lines: list[str]) -> Iterator[Block]:
    first = lines[0].strip()
    if heading := _HEADING_WITHOUT_SPACE.fullmatch(first):
        yield Block(_plain_text(heading[2]), level=len(heading[1]))
        lines = lines[1:]
    elif len(lines) == 1 and (bold := _BOLD_LINE.fullmatch(first)) and not ends_sentence(bold[1]):
        yield Block(_plain_text(bold[1]), level=_BOLD_LEVEL)
        return
    if lines:
        yield Block(unwrap(lines))


def _rows(table: list[Token]) -> list[list[str]]:
    rows: list[list[str]] = []
    for token in table:
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token.content)
    return rows


def _plain_text(heading: str) -> str:
    """Returns a heading's words without its emphasis, links and tags."""
    if len(heading) > _MAX_PARSED_HEADING_CHARS:
        return heading
    children = _INLINE_PARSER.parseInline(heading)[0].children or []
    return "".join(
        " " if child.type.endswith("break") else child.content
        for child in children
        if child.type != "html_inline"
    )
