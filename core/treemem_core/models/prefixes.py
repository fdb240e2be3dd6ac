"""Finds the words that some embedding models were trained to see before a query and before a passage."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Prefixes(NamedTuple):
    """What goes before each query, and before each stored passage."""

    query: str = ""
    passage: str = ""

    def add_to(self, texts: Sequence[str], queries: bool) -> list[str]:
        """Returns the texts, each after the prefix for its kind."""
        prefix = self.query if queries else self.passage
        return [prefix + text for text in texts]


# These families state their prefixes only in their model cards. The first pattern that matches a name counts.
_FAMILIES = {
    r"(?<![a-z0-9])e5[-_][\w-]*instruct": Prefixes(
        "Instruct: Given a question, retrieve passages that answer the question\nQuery: "
    ),
    r"(?<![a-z0-9])e5[-_](small|base|large)": Prefixes("query: ", "passage: "),
    r"nomic[-_]embed[-_]text": Prefixes("search_query: ", "search_document: "),
}


def prefixes_from_prompts(prompts: Mapping[str, str | None]) -> Prefixes | None:
    """Returns the prefixes among the `prompts` of a sentence-transformers config, or None if it has none."""
    query = prompts.get("query") or ""
    passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or ""
    return Prefixes(query, passage) if query or passage else None


def prefixes_from_name(name: str) -> Prefixes:
    """Returns the prefixes of the family that a model's name shows. Most models have none."""
    matches = (prefixes for pattern, prefixes in _FAMILIES.items() if re.search(pattern, name.lower()))
    return next(matches, Prefixes())
