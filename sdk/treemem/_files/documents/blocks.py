"""Defines the blocks that the readers of all formats yield, and the ways of writing them that they share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

_CHINESE = re.compile("[\u3000-\u303f\u3400-\u9fff\uff00-\uffef]")
_SENTENCE_END = re.compile(r"""[.!?:;。！？：；]["'”’)）]?$""")
_LIST_MARKER = re.compile(r"[-*+•·▪●○]|[(（]?(?:\d{1,3}|[a-z]|[一二三四五六七八九十]{1,3})(?:[.)]\s|[、）])")
# No line that is narrower than this many columns, or than this share of its neighbours, was wrapped.
_MIN_WRAPPED_COLUMNS = 30
_MIN_WRAPPED_SHARE = 0.8
_MAX_COLUMN_NAME_CHARS = 80


class Block(NamedTuple):
    """A heading, a paragraph, a piece of code, an item of a list or a row of a table.

    Attributes:
        level: For a heading, its depth. It ends every open heading whose level is as high or higher.
        page: The page of a PDF on which it stands, from 1.
        is_item: Whether it is an item or a row, which stands directly below the block before it.
    """

    text: str
    level: int | None = None
    page: int | None = None
    is_item: bool = False


def columns(line: str) -> int:
    """Returns about how wide a line is. A Chinese character takes two columns."""
    return len(line) if line.isascii() else len(line) + len(_CHINESE.findall(line))


def ends_sentence(line: str) -> bool:
    """Returns whether a line ends with the punctuation of a sentence."""
    return bool(_SENTENCE_END.search(line[-2:]))


def struck_out(text: str) -> str:
    """Returns text that was struck out, in words that say so to any reader."""
    return f"[struck out: {text}]"


def usual_columns(lines: Sequence[str]) -> int:
    """Returns the width at which these lines were probably wrapped."""
    return median_high(map(columns, lines))


def joiner(line: str, next_line: str, wrapped_at: int) -> str:
    """Returns what belongs between two lines: a space or nothing if a sentence runs on, or else a newline."""
    is_full = columns(line) >= max(_MIN_WRAPPED_COLUMNS, _MIN_WRAPPED_SHARE * wrapped_at)
    if not is_full or ends_sentence(line) or _LIST_MARKER.match(next_line):
        return "\n"
    if _CHINESE.match(line[-1]) or _CHINESE.match(next_line):
        return ""
    return " " if next_line[:1].islower() or line[-1].islower() or line[-1] == "," else "\n"


def unwrap(lines: Sequence[str]) -> str:
    """Returns a paragraph's lines as one text, without the line breaks that only made it fit a margin."""
    wrapped_at, parts = usual_columns(lines), [lines[0].rstrip()]
    for line, next_line in pairwise(lines):
        between = joiner(line.strip(), next_line.strip(), wrapped_at)
        parts += [between, next_line.rstrip() if between == "\n" else next_line.strip()]
    return "".join(parts)


def table_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[Block]:
    """Yields a table's rows. Each cell is labelled with its column, so that a row makes sense by itself."""
    has_labels = any(header) and max(map(len, header)) <= _MAX_COLUMN_NAME_CHARS
    yield Block(" | ".join(filter(None, header)))
    for cells in rows:
        if has_labels and len(cells) == len(header):
            pairs = zip(header, cells, strict=True)
            text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
        else:
            text = " | ".join(filter(None, cells))
        yield Block(text, is_item=True)
