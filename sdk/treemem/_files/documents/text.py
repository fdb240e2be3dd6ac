"""Reads plain text, and recognises the usual ways in which people mark its headings."""

import re
from collections.abc import Iterator
from itertools import groupby

from treemem._files.documents.blocks import Block, columns, ends_sentence, unwrap

_MAX_HEADING_COLUMNS = 80
_MAX_UNMARKED_COLUMNS = 50
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HASHES = re.compile(r"(#{1,6}) +(\S.*)")
_NUMBER = "[0-9一二三四五六七八九十百零〇]{1,6}"
_TITLE_LEVEL = 0
_CHAPTER_LEVEL = 2
_UNMARKED_LEVEL = 10
# The beginnings of a line that show it to be a heading, with the heading's level.
_NAMED_DIVISIONS = [
    (re.compile(rf"(?i:part|book) (?:\d+|[IVX]+)\b|第{_NUMBER}(?:部分|[篇卷编])"), 1),
    (re.compile(rf"(?i:chapter|appendix) (?:\d+|[IVXL]+|[A-Z])\b|第{_NUMBER}[章回]|附录"), _CHAPTER_LEVEL),
    (re.compile(rf"(?i:section) \d+\b|第{_NUMBER}[节節]"), 3),
]
# Such as "3.", "3.1" or "三、". A list's item begins so too, and so such a heading must stand alone.
_NUMBERING = re.compile(r"\d{1,3}((?:\.\d{1,3})*)[.、]?\s|[一二三四五六七八九十]{1,3}、")


def read_text(text: str) -> Iterator[Block]:
    """Yields the blocks of a plain text, in which blank lines part the paragraphs."""
    runs = groupby(text.splitlines(), key=lambda line: bool(line.strip()))
    paragraphs = [list(lines) for has_text, lines in runs if has_text]
    for index, lines in enumerate(paragraphs):
        following = paragraphs[index + 1] if index + 1 < len(paragraphs) else []
        if len(lines) == 1 and (level := _level_of_lone_line(lines[0].strip(), following, index)) is not None:
            yield Block(lines[0], level=level)
        else:
            yield from _with_marked_headings(lines)


def _with_marked_headings(lines: list[str]) -> Iterator[Block]:
    """Yields the blocks of a run of lines. A heading that is clearly marked needs no blank line by it."""
    body: list[str] = []
    for line in lines:
        heading = _marked_heading(line.strip())
        if _UNDERLINE.fullmatch(line.strip()):
            if len(body) != 1 or not _could_be_heading(body[0].strip()):
                body += [line] if body else []
                continue
            heading = Block(body.pop(), level=1 if "=" in line else _CHAPTER_LEVEL)
        if heading:
            yield from [Block(unwrap(body)), heading] if body else [heading]
            body = []
        else:
            body.append(line)
    if body:
        yield Block(unwrap(body))


def _marked_heading(line: str) -> Block | None:
    if not _could_be_heading(line):
        return None
    if hashes := _HASHES.fullmatch(line):
        return Block(hashes[2], level=len(hashes[1]))
    for pattern, level in _NAMED_DIVISIONS:
        # "Chapter 2 explains how" begins a sentence.
        if (division := pattern.match(line)) and not line[division.end() :].lstrip()[:1].islower():
            return Block(line, level=level)
    return None


def _level_of_lone_line(line: str, following: list[str], index: int) -> int | None:
    """Returns the level of a line between blank lines, if it is a heading that has no clearer mark."""
    if not (following and _could_be_heading(line) and re.search(r"\w", line)) or _marked_heading(line):
        return None
    if numbering := _NUMBERING.match(line):
        return _CHAPTER_LEVEL + (numbering[1] or "").count(".")
    if columns(line) > _MAX_UNMARKED_COLUMNS or not line[0].isalpha() or line[0].islower():
        return None
    is_above_prose = len(following) > 1 or not _could_be_heading(following[0].strip())
    if is_above_prose and not _marked_heading(following[0].strip()):
        return _UNMARKED_LEVEL
    # A short line above another heading is the document's title, or else a chapter's.
    return _TITLE_LEVEL if index == 0 else _UNMARKED_LEVEL - 1


def _could_be_heading(line: str) -> bool:
    return len(line) <= _MAX_HEADING_COLUMNS and not ends_sentence(line) and "，" not in line
