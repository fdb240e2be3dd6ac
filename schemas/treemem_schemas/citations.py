"""Defines citations: the short forms of ids that `context` prints, and that calls take in place of an id."""

import re
from collections.abc import Mapping
from typing import Any

CITATION_CHARS = 6
_ID_CHARS = 24
# It may be copied with its brackets, and with the name of a space, a task or a document before it.
_CITATION = re.compile(
    rf"\s{{0,8}}\[?(?:.{{1,1500}}: )?([0-9a-fA-F]{{{CITATION_CHARS},{_ID_CHARS}}})\]?\s{{0,8}}"
)


def cited_prefix(text: object) -> str | None:
    """Returns the start of an id that a citation gives. A whole id, or anything else, gives None."""
    match = _CITATION.fullmatch(text) if isinstance(text, str) else None
    prefix = match[1].lower() if match else None
    return None if prefix and prefix == text and len(prefix) == _ID_CHARS else prefix


def citations_in(arguments: Mapping[str, Any]) -> list[str]:
    """Returns the citations that a write gives for its `id` and its `sources`."""
    sources = arguments.get("sources")
    given = [arguments.get("id"), *(sources if isinstance(sources, list | tuple | set | frozenset) else ())]
    return [text for text in given if isinstance(text, str) and cited_prefix(text)]


def with_full_ids(arguments: Mapping[str, Any], id_of: Mapping[str, str]) -> dict[str, Any]:
    """Returns a write's arguments, with each citation that `id_of` has replaced by its id."""

    def expand(given: Any) -> Any:
        return id_of.get(given, given) if isinstance(given, str) else given

    expanded = dict(arguments)
    if "id" in expanded:
        expanded["id"] = expand(expanded["id"])
    if expanded.get("sources"):
        expanded["sources"] = list(map(expand, expanded["sources"]))
    return expanded
