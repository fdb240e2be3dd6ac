"""What search needs of a node's content. It is derived when the node is folded, and stored beside it."""

import re
from datetime import datetime
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from treemem_core.languages import dates
from treemem_core.languages.entities import entities
from treemem_core.languages.passages import passages, questions
from treemem_core.languages.terms import normalize, terms
from treemem_core.tree.state import NodeState

HASH_BYTES = 16
# Dates cost the most to find, and a huge text must not hold up its partition's fold.
_DATED_CHARACTERS, _NAMED_CHARACTERS = 100_000, 1000
# Numbers, titles, and capitalised words deep enough in a clause not to be someone who is being greeted.
_NUMBERS, _NAMES = re.compile("[0-9]+"), re.compile(" [a-z]++(?= [A-Z][a-z])")


class Passage(NamedTuple):
    start: int
    stop: int
    terms: str
    specifics: int
    questioning: float
    timed: bool
    periods: list[tuple[int, int]]


class SearchDocument(NamedTuple):
    """Nodes that repeat each other have the same `fingerprint`."""

    fingerprint: int
    speaker: str | None
    facets: list[str]
    passages: list[Passage]
    entities: list[str]

    def dumps(self) -> str:
        return orjson.dumps(self, default=tuple).decode()

    @classmethod
    def loads(cls, text: str) -> "SearchDocument":
        fingerprint, speaker, facets, found, named = orjson.loads(text)
        return cls(fingerprint, speaker, facets, [Passage(*passage) for passage in found], named)


def build_document(node: NodeState, text: str) -> SearchDocument:
    """`text` is the node's readable text. Names are picked out of memories alone."""
    content, at = node.content or {}, node.last_said
    speaker, given = content.get("speaker"), content.get("entities") or []
    found = entities(text[:_NAMED_CHARACTERS]) if node.layer == "memory" or node.type == "goal" else []
    plain = " ".join(normalize(f"{speaker or ''}\0{text}").split()).rstrip(".!。")
    return SearchDocument(
        int.from_bytes(blake2b(plain.encode(), digest_size=8).digest(), signed=True),
        speaker,
        facets(content.get("tags"), content.get("metadata")) + [entity_facet(name) for name in given],
        [_passage(text[start:stop], start, at, node.is_extracted) for start, stop in passages(text)],
        given or found,
    )


def text_hash(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=HASH_BYTES).digest()


def facets(tags: list[str] | None, metadata: dict[str, Any] | None) -> list[str]:
    """A hash for each tag and each top-level pair of the metadata, so a filter is an exact match."""
    values = [*(tags or ()), *(metadata or {}).items()]
    return [blake2b(orjson.dumps(v, option=orjson.OPT_SORT_KEYS), digest_size=10).hexdigest() for v in values]


def entity_facet(name: str) -> str:
    return blake2b(normalize(name).strip().encode(), digest_size=10, person=b"entity").hexdigest()


def _passage(text: str, start: int, at: datetime, drawn: bool) -> Passage:
    mentions = dates.mentions(text, at.date()) if start < _DATED_CHARACTERS else []
    periods = [(found.period.first, found.period.end) for found in mentions]
    worded = text
    # The digits of a date that was put in are nobody's words.
    for found in reversed(mentions) if drawn else ():
        worded = f"{worded[: found.start]} {worded[found.stop :]}"
    return Passage(
        start,
        start + len(text),
        " ".join(terms(worded)),
        len(_NUMBERS.findall(text)) + text.count("《") + len(_NAMES.findall(text)),
        round(sum(map(len, questions(text))) / max(len(text), 1), 2),
        bool(periods) or dates.has_vague_time(text),
        periods,
    )
