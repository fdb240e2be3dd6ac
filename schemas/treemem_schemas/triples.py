"""Defines how a memory's metadata carries relations, which `relate` and an LLM's extraction put there."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

METADATA_KEY = "relations"
_WORD_BREAK = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")


class Triple(NamedTuple):
    """Holds a relation as its writer worded it."""

    subject: str
    relation: str
    object: str

    def sentence(self) -> str:
        """Returns the relation as the text of a memory, such as "Ana works at Acme"."""
        return f"{self.subject} {_WORD_BREAK.sub(' ', self.relation)} {self.object}"


def as_metadata(triples: Iterable[Triple]) -> dict[str, Any] | None:
    """Returns the metadata that carries these relations, or None if there are none."""
    items = [triple._asdict() for triple in triples]
    return {METADATA_KEY: items} if items else None


def triples_in(metadata: dict[str, Any] | None) -> list[Triple]:
    """Returns the relations that metadata carries. A writer may use the same key for something else."""
    items = (metadata or {}).get(METADATA_KEY)
    fields: list[list[Any]] = [
        [item.get(name) for name in Triple._fields]
        for item in (items if isinstance(items, list) else ())
        if isinstance(item, dict)
    ]
    return [Triple(*parts) for parts in fields if all(isinstance(p, str) and p.strip() for p in parts)]
