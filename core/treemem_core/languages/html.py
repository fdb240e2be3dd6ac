"""Recognises an HTML page, and extracts the text that a reader would see.

No tree is built, for the reason that `treemem_schemas.html` gives. The few rules of nesting that affect the
text are applied to the stream of tokens.
"""

import re

from turbohtml import TokenType

from treemem_schemas.html import LISTS, TEXT_BLOCKS, visible_tokens

_START_CHARS = 300
# A text that is shorter than this, and does not end with a tag, is a message about markup.
_MESSAGE_CHARS = 1000
_PAGE_START = re.compile(r"<!doctype html|<html[\s>]|<body[\s>]", re.IGNORECASE)
_COMMON_END_TAG = re.compile(
    r"</(?:div|p|span|a|li|ul|td|tr|table|h[1-6]|script|style|section|button)>", re.IGNORECASE
)

# Each of these elements stands on lines of its own.
_BLOCKS = {"tr", "title", "section", "article", "header", "footer", "nav", *TEXT_BLOCKS}
# A tag of one of these ends a paragraph that has no end tag.
_ENDS_PARAGRAPH = {"address", "aside", "blockquote", "center", "figure", "form", "hr", "main", "td", *LISTS}
# Each of these is followed by a space, and by its `alt` or `placeholder` text.
_LABELLED = {"td", "th", "a", "button", "label", "option", "img", "input"}
# A private-use character marks the end of a line, because a newline in HTML is only a space.
_LINE_BREAK = "\ue000"


def is_page(text: str) -> bool:
    """Returns whether a text is an HTML page. A question that quotes a tag or two is not one."""
    if len(text) < _MESSAGE_CHARS and not text.rstrip().endswith(">"):
        return False
    start = text[:_START_CHARS].lstrip()
    opening = _PAGE_START.search(start)
    if opening and "```" not in start[: opening.start()]:
        return opening.start() == 0 or bool(_COMMON_END_TAG.search(text))
    return start.startswith("<") and bool(_COMMON_END_TAG.search(text))


def page_text(html: str) -> str:
    """Returns the visible text of a page, with one line for each paragraph, heading, list item or row."""
    parts: list[str] = []
    open_labels: dict[str, str] = {}
    in_paragraph = False
    for token in visible_tokens(html):
        tag, is_start = token.tag, token.type is TokenType.START_TAG
        if tag is None:
            parts.append(token.data or "")
            continue
        if tag in _BLOCKS or (tag in LISTS and not is_start) or (in_paragraph and tag in _ENDS_PARAGRAPH):
            parts.append(_LINE_BREAK)
            in_paragraph = (tag == "p" and is_start) or (tag == "br" and in_paragraph)
        if tag in _LABELLED:
            # Either its end tag or the next element of the same kind ends an element.
            kind = "td" if tag == "th" else tag
            parts.append(open_labels.pop(kind, ""))
            label = f" {token.attr('alt') or token.attr('placeholder') or ''} " if is_start else ""
            if tag in ("img", "input"):  # these have no end tag
                parts.append(label)
            else:
                open_labels[kind] = label
        elif tag == "select":
            parts.append(open_labels.pop("option", ""))
    lines = (" ".join(line.split()) for line in "".join(parts).replace("\0", "").split(_LINE_BREAK))
    return "\n".join(line for line in lines if line)
