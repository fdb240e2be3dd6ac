"""Recognises an HTML page, and extracts the text that a reader would see."""

import re

_PAGE = re.compile(r"<!doctype html|<html[\s>]|<body[\s>]", re.IGNORECASE)
_CLOSING = re.compile(
    r"</(?:div|p|span|a|li|ul|td|tr|table|h[1-6]|script|style|section|button)>", re.IGNORECASE
)
_BLOCKS = (
    "p, div, li, tr, br, h1, h2, h3, h4, h5, h6, title, section, article, header, footer, nav, dt, dd, pre"
)
_UNSEEN = ["script", "style", "noscript", "template", "svg"]
_BREAK, _SPACES = "\ue000", re.compile(r"\s+")


def is_page(text: str) -> bool:
    """A question that quotes a tag or two is not a page."""
    start = text[:300].lstrip()
    if (page := _PAGE.search(start)) and "```" not in start[: page.start()]:
        return page.start() == 0 or bool(_CLOSING.search(text))
    return start.startswith("<") and bool(_CLOSING.search(text))


def page_text(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(html)
    page.strip_tags(_UNSEEN)
    for block in page.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for cell in page.css("td, th, a, button, label, option, img, input"):
        label = cell.attributes.get("alt") or cell.attributes.get("placeholder") or ""
        cell.insert_after(f" {label} ")
    lines = (_SPACES.sub(" ", line).strip() for line in page.text().split(_BREAK))
    return "\n".join(filter(None, lines))
