"""Tells which kinds of secret masking has replaced, so that a writer can be told."""

from collections import Counter
from typing import Any

# The marker that stands for each kind which `TREEMEM_MASK` can name.
MARKERS = {
    "cards": "[masked card]",
    "credentials": "[masked credential]",
    "emails": "[masked email]",
    "national_ids": "[masked national ID]",
    "phones": "[masked phone]",
}


def masked_kinds(before: Any, after: Any) -> set[str]:
    """Returns the kinds that masking replaced in a JSON value. A marker that it already had is not one."""
    if before == after:
        return set()
    markers = _count_markers(after)
    # A password that held a marker is replaced whole, which adds no marker.
    return set(markers - _count_markers(before) or markers)


def _count_markers(value: Any) -> Counter[str]:
    text = repr(value)
    return +Counter({kind: text.count(marker) for kind, marker in MARKERS.items()})
