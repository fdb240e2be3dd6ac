"""Finds the headings and the paragraphs among a PDF's lines, and drops its running headers and footers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from treemem._files.documents.blocks import Block, columns, ends_sentence, joiner, unwrap, usual_columns

# A heading's font is at least this many times as large as the body's.
_HEADING_SIZE_RATIO = 1.1
_MAX_BOLD_HEADING_CHARS = 80
# Lines that are this many times further apart than usual are in two paragraphs.
_PARAGRAPH_GAP_RATIO = 1.25
# A line's spacing depends on its font, so Chinese among English is set wider than usual. A sentence that
# fills its line runs on into a line that is up to this many times its font's size below.
_MAX_WRAPPED_LEADING = 2.05
# This share of a document's lines are no wider than a full line.
_FULL_LINE_QUANTILE = 0.9
# The lines of one heading are at most this many times its font's size apart.
_MAX_HEADING_LEADING = 1.5
# A running header lies within this share of the page's height from its edge, on at least this many pages.
_MARGIN_SHARE = 0.08
_MIN_RUNNING_PAGES = 3
_NUMBER = re.compile(r"\d{1,5}")
_MAX_RUNNING_CHARS = 200
_BARE_PAGE_NUMBER = re.compile(r"[-–— ]*(?:page |第 ?)?\d+(?: ?页| ?/ ?\d+| of \d+)?[-–— ]*", re.IGNORECASE)
_PAGE_LABEL = re.compile(r"\bpage \d|\d ?页|\d ?/ ?\d+$|^[-–—] ?\d+ ?[-–—]$", re.IGNORECASE)
_NUMBERED_DIVISION = re.compile(r"\w+ \d+|\d+\. .*")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_NUMBERING = re.compile(r"(?:chapter|section|appendix|第)?[\d一二三四五六七八九十]{0,8}[章节]?")
_REST_OF_SENTENCE = re.compile(r".{1,200}?(?:[.!?](?=\s|$)|[。！？])")
# The levels of the headings that only a font shows lie below those of any outline.
_FIRST_FONT_LEVEL = 100


class Line(NamedTuple):
    """A line of text. `top` and `bottom` are baselines, which differ if a hyphen has joined two lines."""

    text: str
    size: float
    is_bold: bool
    top: float
    bottom: float


class Page(NamedTuple):
    """A page's lines in reading order. Heights are in points, and grow upwards."""

    number: int
    bottom: float
    top: float
    lines: list[Line]


class Bookmark(NamedTuple):
    """An entry of the outline, which points to the height `top` on a page."""

    title: str
    level: int
    page: int
    top: float


def to_blocks(pages: list[Page], bookmarks: list[Bookmark]) -> Iterator[Block]:
    """Yields the headings and the paragraphs of pages, at least one of which has text."""
    typography = _Typography(pages)
    bookmarks_on: dict[int, list[Bookmark]] = defaultdict(list)
    for bookmark in bookmarks:
        bookmarks_on[bookmark.page].append(bookmark)
    blocks: list[Block] = []
    last_line = ""
    for page in _without_running_lines(pages, typography):
        new = list(_page_blocks(page, bookmarks_on[page.number], typography))
        if blocks and new and last_line:
            blocks[-1], new[0] = _with_sentence_finished(blocks[-1], last_line, new[0], typography)
        blocks += new
        last_line = page.lines[-1].text if page.lines else ""
    return iter(blocks)


class _Typography:
    """Knows how a document's body text is set, and so what stands out from it."""

    def __init__(self, pages: list[Page]) -> None:
        characters: Counter[tuple[float, bool]] = Counter()
        for line in (line for page in pages for line in page.lines):
            characters[line.size, line.is_bold] += len(line.text)
        self._size, self._is_bold = characters.most_common(1)[0][0]
        self._size_ranks = {
            size: n for n, size in enumerate(sorted({s for s, _ in characters}, reverse=True))
        }
        gaps = Counter(
            round(gap, 1)
            for page in pages
            for line, below in pairwise(page.lines)
            if line.size == below.size == self._size and (gap := line.bottom - below.top) > 0
        )
        # The usual distance from one line to the next. Of two that are as common, it is the smaller.
        self._leading = min(gaps, key=lambda gap: (-gaps[gap], gap), default=self._size)
        self.columns = usual_columns([line.text for page in pages for line in page.lines])
        widths = sorted(columns(line.text) for page in pages for line in page.lines)
        self._full_columns = widths[int(_FULL_LINE_QUANTILE * len(widths))]

    def heading_level(self, line: Line) -> int | None:
        """Returns the level that a line's font gives it, or None for body text."""
        is_large = line.size >= _HEADING_SIZE_RATIO * self._size > 0
        is_bold = line.is_bold and not self._is_bold and line.size >= self._size
        is_like_title = len(line.text) <= _MAX_BOLD_HEADING_CHARS and not ends_sentence(line.text)
        return (
            _FIRST_FONT_LEVEL + self._size_ranks[line.size]
            if is_large or (is_bold and is_like_title)
            else None
        )

    def continues(self, line: Line, below: Line) -> bool:
        """Returns whether two lines belong to one paragraph, or to one heading."""
        level, gap = self.heading_level(line), line.bottom - below.top
        if level != self.heading_level(below):
            return False
        if level is None:
            # The next column begins higher up, so its gap is negative.
            return gap <= _PARAGRAPH_GAP_RATIO * self._leading or self._is_wrapped(line, below)
        return abs(gap) <= _MAX_HEADING_LEADING * line.size

    def _is_wrapped(self, line: Line, below: Line) -> bool:
        """Returns whether a line is full, and its sentence goes on in the line below."""
        is_near = line.size == below.size and line.bottom - below.top <= _MAX_WRAPPED_LEADING * line.size
        between = joiner(line.text, below.text, self._full_columns)
        return is_near and (between == "" or (between == " " and below.text[0].islower()))

    def is_set_apart(self, line: Line, page: Page) -> bool:
        """Returns whether a page has lines at other heights, and all are further off than a next line is."""
        distances = [d for other in page.lines if (d := abs(other.top - line.top)) > line.size / 2]
        return bool(distances) and min(distances) > _PARAGRAPH_GAP_RATIO * self._leading


def _without_running_lines(pages: list[Page], typography: _Typography) -> Iterator[Page]:
    """Yields the pages without page numbers. A running header without one stays only on its first page."""
    repeats: dict[tuple[str, int | None], list[tuple[int, Line]]] = defaultdict(list)
    for page in pages:
        for line in _lines_at_edges(page, typography):
            repeats[line.text, None].append((page.number, line))
            for number in _possible_page_numbers(line.text):
                # A printed page number keeps its distance from the page's place in the file.
                pattern = f"{line.text[: number.start()]}#{line.text[number.end() :]}"
                repeats[pattern, int(number[0]) - page.number].append((page.number, line))
    dropped: set[tuple[int, Line]] = set()
    for (_, distance), places in repeats.items():
        if len(places) >= _MIN_RUNNING_PAGES:
            dropped.update(places[1:] if distance is None else places)
    for page in pages:
        yield page._replace(lines=[line for line in page.lines if (page.number, line) not in dropped])


def _possible_page_numbers(text: str) -> list[re.Match[str]]:
    """Returns the numbers that could be the page's. In "Chapter 7" or in a sentence, they are not."""
    if _PAGE_LABEL.search(text) and not ends_sentence(text):
        return list(_NUMBER.finditer(text))
    if _NUMBERED_DIVISION.fullmatch(text):
        return []
    return [number for number in _NUMBER.finditer(text) if number.start() == 0 or number.end() == len(text)]


def _lines_at_edges(page: Page, typography: _Typography) -> Iterator[Line]:
    """Yields a page's highest and lowest lines, if they are placed and set as a header or a footer is."""
    margin = _MARGIN_SHARE * (page.top - page.bottom)
    by_height = sorted(page.lines, key=lambda line: line.top)
    for line in dict.fromkeys([*by_height[:2], *by_height[-2:]]):
        if len(line.text) > _MAX_RUNNING_CHARS or typography.heading_level(line) is not None:
            continue
        is_in_margin = not page.bottom + margin < line.top < page.top - margin
        if (is_in_margin or _BARE_PAGE_NUMBER.fullmatch(line.text)) and typography.is_set_apart(line, page):
            yield line


def _page_blocks(page: Page, bookmarks: list[Bookmark], typography: _Typography) -> Iterator[Block]:
    """Yields a page's blocks. The outline gives a heading its level, and adds those that the page lacks."""
    titled, added = _place_bookmarks(page, bookmarks)
    start = 0
    for index in range(len(page.lines) + 1):
        is_break = index in added or index in titled or index - 1 in titled or index == len(page.lines)
        if index > start and (is_break or not typography.continues(*page.lines[index - 1 : index + 1])):
            level = titled.get(start, typography.heading_level(page.lines[start]))
            yield Block(unwrap([line.text for line in page.lines[start:index]]), level, page.number)
            start = index
        for bookmark in added.get(index, ()):
            yield Block(bookmark.title, bookmark.level, page.number)


def _place_bookmarks(
    page: Page, bookmarks: list[Bookmark]
) -> tuple[dict[int, int], dict[int, list[Bookmark]]]:
    """Returns, by line: the level of a bookmark whose title it is, and other bookmarks to put above it."""
    titled: dict[int, int] = {}
    added: dict[int, list[Bookmark]] = defaultdict(list)
    texts = [_letters(line.text) for line in page.lines] if bookmarks else []
    start = 0
    for bookmark in bookmarks:
        title, rest = _letters(bookmark.title), range(start, len(page.lines))
        matches = (
            i for i in rest if texts[i].endswith(title) and _NUMBERING.fullmatch(texts[i][: -len(title)])
        )
        if title and (index := next(matches, None)) is not None:
            titled[index], start = bookmark.level, index + 1
        else:
            start = next((i for i in rest if page.lines[i].top <= bookmark.top), len(page.lines))
            added[start].append(bookmark)
    return titled, added


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text).casefold()


def _with_sentence_finished(
    last: Block, last_line: str, first: Block, typography: _Typography
) -> tuple[Block, Block]:
    """Moves the end of a sentence that a page break has cut to the page on which the sentence begins."""
    between, rest = joiner(last_line, first.text, typography.columns), _REST_OF_SENTENCE.match(first.text)
    if (
        last.level is not None
        or first.level is not None
        or between == "\n"
        or first.text[0].isupper()
        or not rest
    ):
        return last, first
    return last._replace(text=last.text + between + rest[0]), first._replace(
        text=first.text[rest.end() :].lstrip()
    )
