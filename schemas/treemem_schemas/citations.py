"""Defines citations: the short forms of ids that `context` prints, and that calls take in place of an id."""

import re
from collections.abc import Mapping
from typing import Any

CITATION_CHARS = 6
_CITATION = re.compile(rf"\[?([0-9a-f]{{{CITATION_CHARS},23}})\]?|\[([0-9a-f]{{24}})\]")


def cited_prefix(text: object) -> str | None:
    """Returns the start of an id that a citation gives, without its brackets. Anything else gives None."""
    match = _CITATION.fullmatch(text) if isinstance(text, str) else None
    return (match[1] or match[2]) if match else None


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
