"""Reads Markdown notes, such as `MEMORY.md`. Each item, paragraph, row and piece of code is a memory."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.tree import SyntaxTreeNode

from treemem._files.documents.blocks import ends_sentence, table_rows
from treemem._files.documents.source import format_by_name
from treemem._files.readers.source import Source
from treemem._files.records import Item, Record
from treemem_schemas.errors import InvalidInput

# Inline markup stays as it was typed, because `__init__.py` and `C:\_old` are no markup in a note.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["inline", "reference"])
_PARSER.disable("html_block")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:).*?\n(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_CODE_OR_COMMENT = re.compile(r"`+[^`]*`+|(<!--(?:(?!<!--|-->).)*+-->)", re.DOTALL)
_CODE_OR_STRUCK = re.compile(r"`+[^`]*`+|(~~(?!\s)(?:[^~]|~(?!~))++~~|<(del|s|strike)>[^<]*</\2>)")
_BOLD = re.compile(r"(?<![\w*/])\*\*(?=[^\s/])([^*]+)\*\*")
_BOLD_LINE = re.compile(r"\*\*[^*\n]+\*\*:?")
# Markdown takes neither "• item" for an item nor "##Title" for a heading, but people write them as such.
# Chinese is typed with no space after a dash, and with its own punctuation after a number.
_BULLET = r"[•·▪●○－]|-(?=[\u3400-\u9fff])|[0-9]{1,3}(?:[、）]|[.．](?=[\u3400-\u9fff]))"
_TYPED_BULLET = re.compile(rf"^([ \t]*)(?:{_BULLET})[ \t]*", re.MULTILINE)
# Hermes puts this line between two notes.
_SEPARATOR = re.compile(r"^§[ \t]*$", re.MULTILINE)
# Claude Code keeps each memory in a file of its own, whose front matter gives one of these types.
_MEMORY_TYPE = re.compile(r"^[ \t]*type:[ \t]*(?:user|feedback|project|reference)[ \t]*$", re.MULTILINE)
_TIGHT_HEADING = re.compile(r"^(#{2,6}(?=[^#\s])|#(?=[\u3400-\u9fff]))", re.MULTILINE)
_GENERIC_TITLE = re.compile(r"\b(?:memory|memories|notes?)\b|\.md$|记忆|笔记", re.IGNORECASE)
_DAY = re.compile(r"([0-9]{4})[-/年]([0-9]{1,2})[-/月]([0-9]{1,2})(?![0-9])")
_ITEM = re.compile(rf" ?(?:[-*+]\s|[0-9]{{1,3}}[.)]\s|{_BULLET})")
_MEMORY_FILES = ("memory.md", "memories.md", "user.md")
_BOLD_LEVEL = 7
_MAX_CONTEXT_CHARS = 200
# Parsed Markdown can take two hundred times the memory of its text.
_MAX_FILE_CHARS = 1_000_000


def is_memory_file(name: str) -> bool:
    """Returns whether a file has a name under which agents keep their notes."""
    return name.lower() in _MEMORY_FILES


def looks_like_notes(name: str, start: str) -> bool:
    """Returns whether a file is notes, by its name or its front matter, or as mostly items and rows."""
    front_matter = match[0] if (match := _FRONT_MATTER.match(start)) else ""
    if is_memory_file(name) or (_MEMORY_TYPE.search(front_matter) and "\ndescription:" in front_matter):
        return True
    lines = [line for line in _FRONT_MATTER.sub("", start).split("\n") if line.strip()]
    body = [line for line in lines if not line.startswith(("#", "  ", "\t")) and re.search(r"\w", line)]
    items = sum(bool(_ITEM.match(line)) for line in body)
    rows = sum(line.lstrip().startswith("|") for line in body)
    is_markdown = format_by_name(name) == "markdown" or (
        not name and bool(lines) and lines[0].startswith("#")
    )
    return is_markdown and items > 0 and 2 * (items + rows) > len(body)


def read(source: Source) -> Iterator[Item]:
    """Yields the memories in a file of notes."""
    if sum(map(len, source.text.chunks())) > _MAX_FILE_CHARS:
        raise InvalidInput(
            f"the file is over {_MAX_FILE_CHARS:,} characters of notes; split it, or give --format markdown "
            "to store it as a document"
        )
    return source.replacing(source.facts(read_notes("".join(source.text.lines()), source.left_out)))


def read_notes(
    text: str, left_out: Counter[str], topic: str | None = None, by_line: bool = False
) -> Iterator[Record]:
    """Yields a record of the format `facts` for each note, which begins with the headings above it.

    `topic` stands before the headings. With `by_line`, each line of a paragraph is a note of its own.
    """
    text = _without_hidden_text(text, left_out)
    lines, headings, label = text.split("\n"), dict[int, str](), ""
    blocks = SyntaxTreeNode(_PARSER.parse(text)).children
    for block, following in _with_next(blocks):
        if level := _heading_level(block, following):
            headings = {above: title for above, title in headings.items() if above < level}
            headings[level], label = block.children[0].content, ""
        elif not by_line and _introduces(block, following):
            label = block.children[0].content
        else:
            titles = [title for level, title in headings.items() if level > 1 or not _is_generic(title)]
            for line, note, above in _notes_in(block, [*titles, label], lines, by_line):
                if fields := _as_fact(note, [topic or "", *above], left_out):
                    yield Record(line, fields)
            label = ""


def _without_hidden_text(text: str, left_out: Counter[str]) -> str:
    """Blanks the front matter and comments, and mends typed bullets and headings. No line moves."""

    def blanked(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            return match[0]
        left_out["front matter and comments"] += 1
        return "\n" * match[0].count("\n")

    text = _CODE_OR_COMMENT.sub(blanked, _FRONT_MATTER.sub(blanked, text.replace("\r\n", "\n")))
    text = _SEPARATOR.sub("", text.replace("\xa0", " "))
    return _TIGHT_HEADING.sub(r"\1 ", _TYPED_BULLET.sub(r"\1- ", text))


def _with_next(blocks: list[SyntaxTreeNode]) -> Iterator[tuple[SyntaxTreeNode, str]]:
    """Yields each block with the type of the next one, which is "" after the last."""
    return zip(blocks, [*(block.type for block in blocks[1:]), ""], strict=False)


def _is_generic(title: str) -> bool:
    """Returns whether a file's title only says that it holds notes, and not what they are about."""
    return bool(_GENERIC_TITLE.search(title))


def _heading_level(block: SyntaxTreeNode, following: str) -> int | None:
    """Returns the level of a heading, or of a bold line that stands for one."""
    if block.type == "heading":
        return int(block.tag[1])
    text = block.children[0].content if block.type == "paragraph" else ""
    is_title = _BOLD_LINE.fullmatch(text) and not ends_sentence(text.strip("*:"))
    return _BOLD_LEVEL if is_title and following not in ("", "heading") else None


def _introduces(block: SyntaxTreeNode, following: str) -> bool:
    """Returns whether a block is a short line that ends in a colon, before a list, a table or code."""
    text = block.children[0].content if block.type == "paragraph" else ""
    is_label = text.rstrip("*").endswith((":", "：")) and len(text) <= _MAX_CONTEXT_CHARS
    return is_label and following.endswith(("list", "table", "fence"))


def _notes_in(
    block: SyntaxTreeNode, above: list[str], lines: list[str], by_line: bool
) -> Iterator[tuple[int, str, list[str]]]:
    """Yields the line and the text of each note in a block, and the headings and items that it is under."""
    start, stop = block.map or (0, 0)
    if block.type == "paragraph":
        parts = [part.strip() for part in block.children[0].content.split("\n")]
        yield from ((start + 1, note, above) for note in (parts if by_line else [" ".join(parts)]))
    elif block.type in ("fence", "code_block"):
        if block.content.strip():
            yield start + 1, f"```\n{block.content.rstrip()}\n```", above
    elif block.type == "table":
        header, _, *rows = (_cells(line) for line in lines[start:stop])
        _, *labelled = table_rows(header, rows)
        for line, (cells, row) in enumerate(zip(rows, labelled, strict=True), start + 3):
            is_struck = _is_struck(next(filter(None, cells), ""))
            yield line, f"~~{row.text.replace('~~', '')}~~" if is_struck else row.text, above
    elif block.type == "heading":
        yield start + 1, block.children[0].content, above
    else:
        for index, (child, following) in enumerate(_with_next(block.children)):
            is_label, is_item = _introduces(child, following), block.type == "list_item"
            if not is_label:
                yield from _notes_in(child, above, lines, by_line and not is_item)
            if is_label or (is_item and index == 0 and child.type == "paragraph"):
                above = [*above, child.children[0].content]


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in escapedSplit(line.strip(" \t>").removeprefix("|").removesuffix("|"))]


def _as_fact(note: str, above: list[str], left_out: Counter[str]) -> dict[str, Any] | None:
    """Returns a note's fields, or None if nothing is left of it. A heading that is a date gives its time."""
    left_out["struck-out notes and words"] += any(match[1] for match in _CODE_OR_STRUCK.finditer(note))
    if not re.search(r"\w", text := _plain(note)):
        return None
    if any(map(_is_struck, above)):
        left_out["struck-out notes and words"] += 1
        return None
    titles = [title for part in above if (title := _plain(part).rstrip(":：")[:_MAX_CONTEXT_CHARS])]
    titles = [" ".join(title.split()) for title in titles]
    fields = {"text": f"{' > '.join(titles)}: {text}" if titles else text, "source": "agent"}
    for day in filter(None, map(_DAY.match, titles)):
        with suppress(ValueError):
            fields["at"] = date(*map(int, day.groups())).isoformat()
    return fields


def _is_struck(text: str) -> bool:
    """Returns whether all of a text's words are struck out."""
    return bool(re.search(r"\w", text)) and not re.search(r"\w", _plain(text))


def _plain(text: str) -> str:
    """Returns a note without its struck-out words and its marks of bold type."""
    if text.startswith("```"):
        return text
    text = _CODE_OR_STRUCK.sub(lambda match: "\0" if match[1] else match[0], text)
    return _BOLD.sub(r"\1", re.sub(r"\0 ?", "", text)).strip()
