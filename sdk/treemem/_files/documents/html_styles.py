"""Applies what a page's markup does to the meaning of its text: hiding, striking out and raising it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from turbohtml import Token, TokenType

from treemem._files.documents.blocks import struck_out
from treemem._files.documents.html_tables import ROW_GROUPS
from treemem_schemas.html import LISTS, TEXT_BLOCKS

_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_STRIKING_TAGS = {"del", "s", "strike"}
_SHIFTING_TAGS = {"sup", "sub"}
_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_CELLS = {"td", "th"}
_ENDS_PARAGRAPH = {*TEXT_BLOCKS, *LISTS, "hr", "section", "article", "blockquote", "footer", "form"} - {"br"}
# Some end tags are optional. For a start tag: the elements that it ends, and those past which it ends none.
_IMPLIED_ENDS: dict[str, tuple[set[str], set[str]]] = {
    "li": ({"li"}, {"ul", "ol"}),
    "option": ({"option"}, {"select"}),
    "tr": ({"tr", *_CELLS}, {"table"}),
    **dict.fromkeys(("dt", "dd"), ({"dt", "dd"}, {"dl"})),
    **dict.fromkeys(_CELLS, (_CELLS, {"table"})),
    **dict.fromkeys(ROW_GROUPS, ({"tr", *_CELLS, *ROW_GROUPS}, {"table"})),
}
# Raised text that reads well on the line: the ending of "1st", a note such as "[3]", or a sign such as "®".
_NOT_AN_EXPONENT = re.compile(r"st|nd|rd|th|\[.*\]|\W*")
_SIMPLE_EXPONENT = re.compile(r"[-−+]?\w+")


class Style(NamedTuple):
    """How an element's text is shown. `shift` is `sup` or `sub` for raised or lowered text."""

    is_hidden: bool = False
    is_struck: bool = False
    shift: str | None = None


def styled_tokens(tokens: Iterable[Token], boundaries: Collection[str]) -> Iterator[Token | str]:
    """Yields the text as it should be read, and the tags of `boundaries`. What is hidden is left out."""
    elements, style, last_char = _OpenElements(), Style(), ""
    run: list[str] = []
    for token in tokens:
        token_style = elements.follow(token)
        if token_style.is_hidden:
            continue
        ends_run = token.tag in boundaries or token.tag in _SHIFTING_TAGS
        if run and (ends_run or (token.tag is None and token_style != style)):
            yield _written("".join(run), style, last_char)
            run, last_char = [], run[-1][-1:]
        if token.tag is None:
            style = token_style
            run.append(token.data or "")
        elif token.tag in boundaries:
            yield token
    yield _written("".join(run), style, last_char)


def _written(run: str, style: Style, last_char: str) -> str:
    """Returns a run of text in one style, with the style spelt out if the text would mislead without it."""
    if not (words := run.strip()):
        return run
    text = words
    if style.shift == "sup" and not _NOT_AN_EXPONENT.fullmatch(words):
        text = f"^{words}" if _SIMPLE_EXPONENT.fullmatch(words) else f"^({words})"
    elif style.shift == "sub" and last_char.isdigit():
        text = f"_{words}"
    return run.replace(words, struck_out(text) if style.is_struck else text, 1)


class _OpenElements:
    """Follows which elements are open, with their styles, in constant time for each tag."""

    def __init__(self) -> None:
        self._stack: list[tuple[str, Style]] = [("", Style())]
        self._depths: dict[str, list[int]] = defaultdict(list)

    def follow(self, token: Token) -> Style:
        """Reads one token, and returns the style of its text or of its element."""
        tag = token.tag
        if tag is None:
            return self._stack[-1][1]
        if token.type is not TokenType.START_TAG:
            style = self._stack[self._depths[tag][-1] if self._depths[tag] else -1][1]
            self._close({tag}, ())
            return style
        if tag in _ENDS_PARAGRAPH:
            self._close({"p"}, _CELLS)
        if tag in _IMPLIED_ENDS:
            self._close(*_IMPLIED_ENDS[tag])
        style = _style_of(token, self._stack[-1][1])
        if tag not in _VOID_TAGS and not token.self_closing:
            self._depths[tag].append(len(self._stack))
            self._stack.append((tag, style))
        return style

    def _close(self, tags: Iterable[str], barriers: Iterable[str]) -> None:
        """Closes the innermost element of each of `tags`, unless one of `barriers` is open inside it."""
        barrier = max((self._depths[tag][-1] for tag in barriers if self._depths[tag]), default=0)
        depths = [depth for tag in tags for depth in self._depths[tag][-1:] if depth > barrier]
        while depths and len(self._stack) > min(depths):
            self._depths[self._stack.pop()[0]].pop()


def _style_of(element: Token, parent: Style) -> Style:
    css = str(element.attr("style") or "")
    # A reader can open what is hidden "until-found", and a page hides all of itself only while it loads.
    hides = element.attr("hidden") not in (None, "until-found") or bool(_HIDING_STYLE.search(css))
    return Style(
        parent.is_hidden or (hides and element.tag not in ("html", "body")),
        parent.is_struck or element.tag in _STRIKING_TAGS or "line-through" in css.lower(),
        element.tag if element.tag in _SHIFTING_TAGS else parent.shift,
    )
