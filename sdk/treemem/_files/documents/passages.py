"""Cuts a document's blocks into passages, each of which begins with the headings that it stands under.

A passage never crosses a heading or a page. Between those, the cuts are chosen by the text around them and
not by their distance from the start, so an edit changes only the passages near it.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

from treemem._files.documents.blocks import Block
from treemem_events.codec.masking import mask, masked_kinds
from treemem_schemas.prompt_injection import looks_like_injection
from treemem_schemas.unicode import normalize_unicode

PASSAGE_BYTES = 750
"""What search scores and embeds as one unit, so that each passage has exactly one vector."""

HEADING_SEPARATOR = " > "
_MAX_HEADING_BYTES = 200
_MAX_HEADINGS = 8
# The body gets this much room even below very long headings.
_MIN_BODY_BYTES = 300
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
# Where a text may be cut, best first: between paragraphs, lines, sentences, clauses and words.
_CUTS = [
    _BLANK_LINE,
    re.compile(r"\n"),
    re.compile(r"""[.!?]["'”’)]? +|[。！？][”’）]?"""),
    re.compile(r"[;,] +|[；，、]"),
    re.compile(r"\s"),
]
_HASHED_CHARS = 32
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,20}m")
_READ_AS_SPACE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\xa0]")


class Passage(NamedTuple):
    """A passage. The first line of its text is its headings, or else the document's name."""

    text: str
    headings: list[str]
    page: int | None
    masked: Collection[str] = ()
    """The kinds of secret that were masked in the section from which it was cut."""


def cut_passages(blocks: Iterable[Block], title: str, masks: Collection[str]) -> Iterator[Passage]:
    """Yields the passages in reading order. `title` heads those that stand under no heading.

    Secrets are masked before the text is cut, since half of a private key would no longer be recognised.
    """
    for given_headings, page, given_text in _sections(blocks):
        given = [given_headings, given_text, "" if given_headings else title]
        headings, text, masked_title = mask(given, masks)
        kinds = masked_kinds(given, [headings, text, masked_title])
        first_line = HEADING_SEPARATOR.join(headings) or masked_title
        max_bytes = max(_MIN_BODY_BYTES, PASSAGE_BYTES - len(first_line.encode()) - 1)
        if not text:
            yield Passage(first_line, headings, page, kinds)
        for part in _with_orders_apart(text):
            for body in _split(part, max_bytes):
                yield Passage(f"{first_line}\n{body}", headings, page, kinds)


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[list[str], int | None, str]]:
    """Yields each run of text with its headings and its page. A heading with nothing below it has no text."""
    trail: list[Block] = []
    parts: list[str] = []
    page: int | None = None
    is_heading_unused = False

    def section() -> tuple[list[str], int | None, str]:
        # A page's title is often its first heading again.
        headings = [text for text, _ in groupby(heading.text for heading in trail)]
        return headings, page, "".join(parts).strip("\n")

    for block in filter(lambda block: block.text, map(_cleaned, blocks)):
        ended = [] if block.level is None else [h for h in trail if (h.level or 0) >= block.level]
        if len(trail) - len(ended) >= _MAX_HEADINGS and block.level is not None:
            ended = trail[-1:]
        if (parts and (block.level is not None or block.page != page)) or (ended and is_heading_unused):
            yield section()
            parts = []
        page, is_heading_unused = block.page, block.level is not None
        if block.level is None:
            parts += ["\n" if block.is_item else "\n\n", block.text]
        else:
            trail = [*trail[: len(trail) - len(ended)], block]
    if parts or is_heading_unused:
        yield section()


def _cleaned(block: Block) -> Block:
    """Returns a block without the invisible differences between two copies of a file.

    A heading that is long, or an order, becomes a paragraph. Every passage below a heading repeats it, so
    an order in it would get them all quarantined.
    """
    text = _READ_AS_SPACE.sub(" ", _COLOUR_CODE.sub("", normalize_unicode("NFC", block.text)))
    text = "\n".join(line.rstrip() for line in text.rstrip().split("\n"))
    if block.level is None:
        return block._replace(text=text)
    text = " ".join(text.split())
    is_heading = len(text.encode()) <= _MAX_HEADING_BYTES and not looks_like_injection(text)
    return block._replace(text=text, level=block.level if is_heading else None)


def _with_orders_apart(text: str) -> Iterator[str]:
    """Yields a text in parts, so that what reads like an order to an agent is quarantined by itself."""
    if not looks_like_injection(text):
        yield text
        return
    harmless: list[str] = []
    for paragraph in _BLANK_LINE.split(text):
        if not looks_like_injection(paragraph):
            harmless.append(paragraph)
            continue
        yield "\n\n".join(harmless)
        harmless = []
        yield from ("\n".join(lines) for _, lines in groupby(paragraph.split("\n"), looks_like_injection))
    yield "\n\n".join(harmless)


def _split(text: str, max_bytes: int) -> Iterator[str]:
    """Yields the pieces of a text, each of at most `max_bytes`."""
    start = 0
    while start < len(text):
        stop = _next_cut(text, start, max_bytes)
        if piece := text[start:stop].rstrip().lstrip("\n"):
            yield piece
        start = stop


def _next_cut(text: str, start: int, max_bytes: int) -> int:
    """Returns where the piece that begins at `start` ends.

    Of the best kind of cut that leaves the piece at least a third full, it takes the one with the lowest
    hash. Two versions of a text that begin a piece at different places therefore soon agree again.
    """
    end = _furthest_stop(text, start, max_bytes)
    if end == len(text):
        return end
    earliest = start + (end - start) // 3
    for pattern in _CUTS:
        cuts = [match.end() for match in pattern.finditer(text, start, end)]
        if late_cuts := [cut for cut in cuts if cut >= earliest]:
            return min(reversed(late_cuts), key=lambda cut: _hash_around(text, cut))
        # A short piece is better than a cut through a paragraph that would fit in the next one.
        if pattern is _BLANK_LINE and cuts and _paragraph_fits(text, cuts[-1], max_bytes):
            return cuts[-1]
    return end


def _furthest_stop(text: str, start: int, max_bytes: int) -> int:
    return start + len(text[start : start + max_bytes].encode()[:max_bytes].decode(errors="ignore"))


def _paragraph_fits(text: str, start: int, max_bytes: int) -> bool:
    end = _furthest_stop(text, start, max_bytes)
    return end == len(text) or bool(_BLANK_LINE.search(text, start, end))


def _hash_around(text: str, cut: int) -> int:
    return crc32(text[max(0, cut - _HASHED_CHARS) : cut + _HASHED_CHARS].encode())
