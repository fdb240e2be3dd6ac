"""The part of a node's text that is worth searching, quoting and extracting from."""

import re

from treemem_core.languages.html import is_page, page_text
from treemem_core.prompts.builder import without_own_output
from treemem_core.tree.state import NodeState

_INLINE_DATA = re.compile(r"(data:[\w.+/-]{1,60};base64,)[A-Za-z0-9+/=]{100,}")


def text_of(node: NodeState) -> str:
    return readable((node.content or {}).get("text", ""), node.layer)


def readable(text: str, layer: str) -> str:
    """A memory is taken as written. An observation loses markup, inline data and treemem's own output."""
    if layer != "observation":
        return text
    if "<" in text and is_page(text):
        text = page_text(text) or text
    if ";base64," in text:
        text = _INLINE_DATA.sub(r"\1…", text)
    return without_own_output(text)
