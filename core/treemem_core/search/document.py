"""Builds a node's search document: its passages, with the terms and dates by which each is found."""

import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple

import orjson

from treemem_core.languages import dates, local_time, rules
from treemem_core.languages.assertions import Assertion
from treemem_core.languages.inflections import foreign_stems
from treemem_core.languages.names import name_terms, names_in, subject_of
from treemem_core.languages.numbers import number_terms
from treemem_core.languages.passages import PASSAGE_BYTES, passages, questions
from treemem_core.languages.terms import UNSPACED, normalize, terms
from treemem_core.languages.transliteration import spelling_terms
from treemem_core.prompts.screening import holds_order
from treemem_core.tree.state import NodeState

HASH_BYTES = 16
MAX_COMPARED_CHARS = 100
"""A filter can compare a text in metadata with a bound of up to this length."""

# Dates and names cost the most to find, so only the start of a huge text is searched for them.
_DATED_CHARACTERS = 100_000
_ASSERTING_TYPES = ("fact", "preference", "constraint", "goal")
_NUMBER = re.compile("[0-9]+")
# A capitalised word that is deep enough in its clause not to be someone who is being greeted.
_NAME = re.compile(" [a-z]++(?= [A-Z][a-z])")
_MAX_FRAGMENT_CHARS = 40
_MAX_FRAGMENT_WORDS = 3
# A word, or two characters of a script that has no spaces.
_WORD_SIZED = re.compile(rf"[{UNSPACED}]{{1,2}}|(?:[^\W{UNSPACED}]|['’:.])+")
_OPENS_A_STATEMENT = re.compile(r"(?:i|im|my|we)\b|我", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[a-z0-9]{1,64}|[^\W_]")


class Passage(NamedTuple):
    """A span of a node's readable text that is scored, and embedded, as a unit."""

    start: int
    stop: int
    terms: str
    """Its search terms, separated by spaces."""
    specifics: int
    """How many numbers, titles and names it holds."""
    questioning: float
    """The share of it that is questions."""
    timed: bool
    """Whether it says when something happened."""
    periods: list[tuple[int, int]]
    """The periods that it mentions, each as the ordinals of its first day and of the day after its last."""
    other_terms: str = ""
    """Other forms of its terms, such as a phone number without spaces. They add nothing to its length."""
    names: Sequence[str] = ()
    """What may be names in it, through which recall hops to other passages."""
    subject: str = ""
    """Its heading, or the subject of its first sentence."""
    subject_terms: str = ""
    is_fragment: bool = False
    """Whether it is a whole text of a few words that does not stand alone, such as "at six"."""
    is_telling: bool = False
    """Whether it is a fragment that has a name, a number, or more than one word."""


class SearchDocument(NamedTuple):
    """What search needs to know of a node's content. It is stored as a JSON array of these fields."""

    fingerprint: int
    """Nodes that say the same, in the same voice, have the same fingerprint."""
    speaker: str | None
    facets: list[str]
    """Hashes of the tags, metadata and entities that its writer gave, for filters."""
    passages: list[Passage]
    comparables: dict[str, float | str]
    """The numbers and the starts of the texts in its metadata, for filters that compare."""
    holds_order: bool = False
    """Whether it is from a tool or the web and reads like an order, whatever its writer has said of it."""

    def dumps(self) -> str:
        """Returns the document as JSON."""
        return orjson.dumps(self, default=tuple).decode()

    @classmethod
    def loads(cls, text: str) -> "SearchDocument":
        """Reads a document from the JSON that `dumps` gave."""
        fingerprint, speaker, facets, spans, comparables, *is_order = orjson.loads(text)
        if not isinstance(comparables, dict):  # an earlier version's document, which is about to be replaced
            comparables = {}
        return cls(
            fingerprint, speaker, facets, [Passage(*span) for span in spans], comparables, any(is_order)
        )

    def text_hashes(self, text: str) -> list[bytes]:
        """Returns the hash of each passage of the text that the document was built from."""
        return [text_hash(text[passage.start : passage.stop]) for passage in self.passages]


def build_document(node: NodeState, text: str) -> SearchDocument:
    """Builds the document of a node from its readable text."""
    spans = [_passage(text[a:b], a, _local_time(node), node.is_extracted) for a, b in passages(text)]
    # The entities that a writer gave are names, whatever they look like.
    if declared := (node.content or {}).get("entities"):
        spans[0] = spans[0]._replace(names=list(dict.fromkeys([*declared, *spans[0].names])))
    if node.key and node.layer != "observation":  # a writer's key, such as "home_airport", says what it is
        spans[0] = spans[0]._replace(other_terms=" ".join([spans[0].other_terms, *terms(node.key)]))
    return _document(node, text, spans)


def build_plain_document(node: NodeState, text: str) -> SearchDocument:
    """Builds a document from a text's words alone, for a node on which `build_document` has failed.

    It looks for no dates, questions or names, and does not segment Chinese.
    """
    spans = [Passage(a, b, " ".join(_plain_terms(text[a:b])), 0, 0.0, False, []) for a, b in passages(text)]
    return _document(node, text, spans)


def assertion_in(node: NodeState) -> Assertion | None:
    """Returns what a stored memory asserts, if it is of a kind that can be repeated or superseded."""
    if not node.content or node.type not in _ASSERTING_TYPES or node.is_step:
        return None
    parse = rules.assertion_or_note if node.is_extracted else rules.assertion_of
    return parse(node.content.get("text", ""), _local_time(node), node.content.get("speaker"))


def is_linkable_memory(node: NodeState) -> bool:
    """Returns whether a memory is one short statement, which a later one could change.

    A memory with a key is changed by writing that key again.
    """
    text = (node.content or {}).get("text", "")
    return node.type in _ASSERTING_TYPES and not node.key and 0 < len(text.encode()) <= PASSAGE_BYTES


def text_hash(text: str) -> bytes:
    """Returns the hash under which a passage's vector is stored."""
    return blake2b(text.encode(), digest_size=HASH_BYTES).digest()


def facets(tags: list[str] | None, metadata: dict[str, Any] | None) -> list[str]:
    """Returns a hash for each tag and each top-level pair of the metadata, so a filter is an exact match."""
    values = [*(tags or ()), *(metadata or {}).items()]
    return [blake2b(orjson.dumps(v, option=orjson.OPT_SORT_KEYS), digest_size=10).hexdigest() for v in values]


def is_comparable(value: Any) -> bool:
    """Returns whether a value of metadata is a number or a text, which a filter can compare with a bound."""
    return type(value) in (int, float, str)


def entity_facet(name: str) -> str:
    """Returns the facet of an entity's name, whatever its case and accents."""
    return blake2b(normalize(name).strip().encode(), digest_size=10, person=b"entity").hexdigest()


def _local_time(node: NodeState) -> datetime:
    """Returns when a node was last said, in its writer's zone if the writer gave one."""
    return (
        node.last_said
        if node.utc_offset is None
        else local_time.said_at(node.last_said, node.utc_offset, None)
    )


def _document(node: NodeState, text: str, spans: list[Passage]) -> SearchDocument:
    """Adds to the passages what a node's writer gave."""
    content = node.content or {}
    speaker = content.get("speaker")
    declared = content.get("entities") or []
    canonical = " ".join(normalize(f"{speaker or ''}\0{text}").split()).rstrip(".!。")
    return SearchDocument(
        fingerprint=int.from_bytes(blake2b(canonical.encode(), digest_size=8).digest(), signed=True),
        speaker=speaker,
        facets=facets(content.get("tags"), content.get("metadata")) + list(map(entity_facet, declared)),
        passages=spans,
        comparables={
            field: value[: MAX_COMPARED_CHARS + 1] if isinstance(value, str) else value
            for field, value in (content.get("metadata") or {}).items()
            if is_comparable(value)
        },
        holds_order=holds_order(node, text),
    )


def _passage(text: str, start: int, said_at: datetime, is_extracted: bool) -> Passage:
    """Describes the passage that begins at offset `start` of its node's text."""
    mentions = dates.mentions(text, said_at.date()) if start < _DATED_CHARACTERS else []
    searchable = text
    if is_extracted:  # extraction wrote these dates, so their digits are nobody's words
        for mention in reversed(mentions):
            searchable = f"{searchable[: mention.start]} {searchable[mention.stop :]}"
    own_terms, subject = terms(searchable), "" if start else subject_of(text)
    stems = [stem for stems in foreign_stems(searchable).values() for stem in stems]
    names = names_in(searchable) if start < _DATED_CHARACTERS else []
    spellings = [term for name in names for term in spelling_terms(name, in_query=False)]
    is_fragment = not start and _is_fragment(text)
    return Passage(
        start=start,
        stop=start + len(text),
        terms=" ".join(own_terms),
        specifics=len(_NUMBER.findall(text)) + text.count("《") + len(_NAME.findall(text)),
        questioning=round(sum(map(len, questions(text))) / max(len(text), 1), 2),
        timed=bool(mentions) or dates.has_vague_time(text),
        periods=[(mention.period.first, mention.period.end) for mention in mentions],
        other_terms=" ".join(sorted({*number_terms(searchable), *stems, *spellings}.difference(own_terms))),
        names=names,
        subject=subject,
        is_fragment=is_fragment,
        is_telling=is_fragment and bool(names or _NUMBER.search(text) or len(_WORD_SIZED.findall(text)) > 1),
        subject_terms=" ".join(sorted(name_terms(subject))),
    )


def _is_fragment(text: str) -> bool:
    if len(text) > _MAX_FRAGMENT_CHARS or _OPENS_A_STATEMENT.match(text):
        return False
    return len(_WORD_SIZED.findall(text)) <= _MAX_FRAGMENT_WORDS


def _plain_terms(text: str) -> list[str]:
    """Returns the stems of the ASCII words, and every other letter both alone and paired with the next."""
    words = _PLAIN_WORD.findall(normalize(text))
    letters = [word for word in words if not word.isascii()]
    pairs = [first + second for first, second in pairwise(letters)]
    return [*terms(" ".join(word for word in words if word.isascii())), *letters, *pairs]
