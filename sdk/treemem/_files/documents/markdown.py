"""Reads Markdown. Headings, tables and struck text are rewritten, and all else is kept as it was typed."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token

from treemem._files.documents.blocks import Block, ends_sentence, struck_out, table_rows, unwrap
from treemem._files.documents.html import read_html

# Only a heading's inline markup is parsed. Without the rule `reference`, a link's definition stays as text.
_BLOCK_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
_INLINE_PARSER = MarkdownIt("commonmark").enable("strikethrough")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:)(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# Markdown does not take these for headings, but people write them as such: "##Pump", "#水泵" and "**Pump**".
_HEADING_WITHOUT_SPACE = re.compile(r"(#{2,6}|#(?=[\u3400-\u9fff]))([^#]+)")
_BOLD_LINE = re.compile(r"\*\*([^*]+)\*\*")
# Matches code, in which tildes mean nothing, or else struck text, which ends within its paragraph or item.
_CODE_OR_STRUCK = re.compile(
    r"`+[^`]*`+"
    r"|(?<![~\\])~~(?![~\s])(?P<tildes>(?:[^~\n]|~(?!~)|\n(?![ \t>]*(?:\n|[-*+] |\d+[.)] )))++)(?<!\s)~~(?!~)"
    r"|<(?P<tag>del|s|strike)>(?P<tagged>[^<]+)</(?P=tag)>"
)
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
                yield from _table(source)
            case "html_block":
                yield from read_html(token.content)
            case "hr":
                pass
            case "fence" | "code_block":
                yield Block("\n".join(source))
            case _:
                yield Block(_with_struck_text_marked("\n".join(source)))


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
        yield Block(_with_struck_text_marked(unwrap(lines)))


def _table(lines: list[str]) -> Iterator[Block]:
    """Returns a table's blocks. The last column also gets a row's extra cells, which the parser drops."""
    header = [cell.strip() for cell in _cells(lines[0])]
    return table_rows(header, (_fitted(_cells(line), len(header)) for line in lines[2:]))


def _cells(line: str) -> list[str]:
    cells = escapedSplit(line.strip())
    return [
        _with_struck_text_marked(cell) for cell in cells[0 if cells[0] else 1 : None if cells[-1] else -1]
    ]


def _fitted(cells: list[str], width: int) -> list[str]:
    padded = cells + [""] * (width - len(cells))
    return [*(cell.strip() for cell in padded[: width - 1]), "|".join(padded[width - 1 :]).strip("| \t")]


def _with_struck_text_marked(text: str) -> str:
    def marked(match: re.Match[str]) -> str:
        words = match["tildes"] or match["tagged"]
        return struck_out(words) if words else match[0]

    return _CODE_OR_STRUCK.sub(marked, text)


def _plain_text(heading: str) -> str:
    """Returns a heading's words without its emphasis, links and tags."""
    if len(heading) > _MAX_PARSED_HEADING_CHARS:
        return heading
    return " ".join(block.text for block in read_html(_INLINE_PARSER.renderInline(heading)))
