"""Screens stored text from a tool or the web for orders, since its writer may not have done so.

A producer that writes straight to Kafka need not set `instructs`, and the fold reads no text. Such a node is
active until upkeep's review quarantines it, so whatever passes its text on has to ask here first.
"""

from threading import Lock

from cachetools import LRUCache, cached

from treemem_core.tree.state import NodeState
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.prompt_injection import looks_like_injection

_REMEMBERED_VERDICTS = 20_000


# The key is the text's hash, which is salted in each process, so that the cache keeps no text.
@cached(LRUCache(_REMEMBERED_VERDICTS), key=hash, lock=Lock())
def reads_as_order(text: str) -> bool:
    """Does what `looks_like_injection` does, but reads a text only once however often it is shown."""
    return looks_like_injection(text)


def holds_order(node: NodeState, readable_text: str = "") -> bool:
    """Returns whether a node is from a tool or the web, and its text or its speaker reads like an order.

    Pass `readable_text` if it is known, since markup can break up an order that a page shows whole.
    """
    if node.source not in UNTRUSTED_SOURCES:
        return False
    texts = {readable_text, *(part for part in (node.content or {}).values() if isinstance(part, str))}
    return any(map(reads_as_order, texts))


def awaits_quarantine(node: NodeState, readable_text: str = "") -> bool:
    """Returns whether a node is active only because nobody has screened it."""
    return node.status == "active" and not node.screening and holds_order(node, readable_text)
