"""Lists the names and subjects by which a query or a passage leads to other passages."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from treemem_core.languages.names import name_terms
from treemem_core.search.document import Passage
from treemem_core.search.index import Index
from treemem_core.search.query import Query

MAX_MENTIONS = 30
"""A name that more passages have leads only to those that are about it."""
PART_COST = 1.0
"""What a hop costs more if it goes by a part of a name."""
# A word that is no name says less of a longer passage. This is its cost for each unit of the logarithm of
# the passage's number of terms.
_WORD_COST = 0.7


class Link(NamedTuple):
    """A name or a subject by which a text leads to passages."""

    name: str | None
    """None for a mere word of the text, which leads only to the passages that have it for a subject."""
    terms: frozenset[str]
    cost: float


def has_rare_name(index: Index, query: Query) -> bool:
    """Returns whether the query has a name that is no speaker's, and that a few of the passages have."""
    return any(index.places_with_all(link.terms, MAX_MENTIONS) for link in query_links(index, query))


def query_links(index: Index, query: Query) -> list[Link]:
    """Returns the links of a query's names. A speaker is everywhere, and so is no link."""
    return [link for link in _name_links(query.names).values() if not link.terms <= index.speaker_terms]


def passage_links(index: Index, passage: Passage) -> list[Link]:
    """Returns the links of a passage's names, of its subject, and of other passages' subjects that it has."""
    links = _name_links(passage.names)
    in_names = frozenset[str]().union(*links)
    terms = {term for term in passage.terms.split() if len(term) > 1}
    word_cost = _WORD_COST * math.log(max(len(terms), 2))
    if subject := frozenset(passage.subject_terms.split()):
        links.setdefault(subject, Link(passage.subject, subject, word_cost / len(subject)))
    for subject in index.subjects_among(terms):
        cost = PART_COST if subject <= in_names else word_cost
        links.setdefault(subject, Link(None, subject, cost / len(subject)))
    return list(links.values())


def _name_links(names: Sequence[str]) -> dict[frozenset[str], Link]:
    """Returns a link for each name, by its terms. A word of an earlier name costs more than a whole name."""
    links: dict[frozenset[str], Link] = {}
    for name in names:
        if (terms := name_terms(name)) and terms not in links:
            is_part = name.isascii() and any(terms < whole for whole in links)
            links[terms] = Link(name, terms, PART_COST if is_part else 0.0)
    return links
