"""Yields the visible tokens of an HTML page, for search and for the client's reader of documents.

The page is tokenized, and no tree is built: building an HTML5 tree takes quadratic time and memory on deeply
nested or misnested tags.
"""

import re
from collections.abc import Iterator

from turbohtml import Token, TokenType, tokenize

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
TEXT_BLOCKS = {"p", "div", "li", "br", "dt", "dd", "pre", *HEADINGS}
# The end of one of these also ends its last item, whose own end tag is optional.
LISTS = {"ul", "ol", "dl", "table"}
_HIDDEN = {"script", "style", "noscript", "template", "svg"}
# A tag of one of these ends an `<svg>` that has no end tag.
_ENDS_SVG = {"b", "i", "em", "strong", "span", "img", "code", "body", *LISTS, *TEXT_BLOCKS}
# SVG allows `<title/>`, which a tokenizer takes for a title that runs to the end of the page.
_EMPTY_RAW_TEXT_TAG = re.compile(r"<(?:title|style|script)(?:\s[^<>]*)?/>", re.IGNORECASE)


def visible_tokens(html: str) -> Iterator[Token]:
    """Yields the tags and the text that lie outside scripts, styles, templates and drawings."""
    hidden_tag: str | None = None
    depth = 0
    in_foreign_object = False  # the one place where a drawing may contain HTML
    for token in tokenize(_EMPTY_RAW_TEXT_TAG.sub("", html)):
        tag, is_start = token.tag, token.type is TokenType.START_TAG
        if tag == "foreignobject":
            in_foreign_object = is_start and not token.self_closing
        if hidden_tag == "svg" and tag in _ENDS_SVG and not in_foreign_object:
            hidden_tag, depth = None, 0
        if tag == "svg" and token.self_closing:
            continue
        if hidden_tag is None and is_start and tag in _HIDDEN:
            hidden_tag, depth = tag, 1
        elif hidden_tag is None:
            if tag is not None or token.type is TokenType.TEXT:
                yield token
        elif tag == hidden_tag:
            depth += 1 if is_start else -1
            if depth == 0:
                hidden_tag = None
