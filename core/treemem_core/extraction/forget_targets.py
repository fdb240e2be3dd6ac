"""Finds the earlier memories and turns that a request to forget is about."""

import re
from collections.abc import Iterable

import numpy as np

from treemem_core.extraction.by_model import is_users_turn
from treemem_core.extraction.forget_requests import MAX_REQUEST_CHARS, subject_of, subject_terms
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.extraction.readings import Readings, ReadPassage
from treemem_core.languages.entities import entities
from treemem_core.languages.terms import word_terms
from treemem_core.models.reading import Reading
from treemem_core.search.subject import mentioning, without_cited
from treemem_core.tree.state import NodeState
from treemem_schemas.categories import CATEGORIES

_MAX_HIDDEN_NODES = 100
_EARLIER_TURNS = 4
_LIKELY_CATEGORIES = 3
_CANDIDATES_PER_CATEGORY = 200
_MAX_NEW_READINGS = 100
# Closeness is the cosine of link vectors. Nodes that have a request's words, but of which none is even this
# close, have them by chance.
_MIN_CLOSENESS_OF_A_MENTION = 0.3
# Where no node has most of the words, the closest one is meant if it is this close. A word in common adds.
_MIN_CLOSENESS = 0.7
_SHARED_TERM = 0.35
# A request about oneself, as in "forget where I live", leaves the mentions that are less close by this much.
_FIRST_PERSON = re.compile(r"\bi\b|我(?!的)", re.IGNORECASE)
_MARGIN_OF_A_MENTION = 0.15
_MAX_TERMS_OF_A_REPLY = 64
# Terms that begin with the same few letters count as one word, such as "allergy" and "allergic".
_COMPARED_LETTERS = 5
# A demonstrative that stands for what was just said. In "forget that I…" it only opens a clause.
_POINTS_BACK = re.compile(
    r"\b(?i:that|this|it)\b(?! (?i:i|im|my|we|our|he|she|they|the)\b| [A-Z])"
    r"|\b(?i:just said|last (?:one|message))|[刚剛]才?[说說那]|上一?[条條句]|[这這][个個事句条條]"
)


def nodes_to_hide(
    reader: Reader, readings: Readings, request: NodeState, passage: ReadPassage
) -> list[NodeState]:
    """Returns what a request is about. `passage` is the part of it that asks."""
    probability = passage.reading.probability
    if probability("off_the_record") > probability("forget_request") and subject_terms(passage.text):
        return []  # it tells something new, and is about nothing else
    subject, reading = subject_of(passage, readings)
    about = _nodes_about(reader, readings, request, subject, reading) if subject else []
    if len(about) > 1 and _FIRST_PERSON.search(passage.text):
        about = _closest_of(readings, reading, about, subject)
    if not about and (not subject or _POINTS_BACK.search(passage.text)):  # "forget what I just said"
        earlier = filter(is_users_turn, reader.turns_before(request, _EARLIER_TURNS))
        about = _within_reach(reader, request, earlier)[-1:]
    about = without_cited(about, [node for node in about if node.is_extracted])[:_MAX_HIDDEN_NODES]
    return [*about, *_what_gives_away(reader, request, about)]


def _closest_of(
    readings: Readings, request: Reading, about: list[NodeState], subject: frozenset[str]
) -> list[NodeState]:
    """Narrows the mentions of a subject to the closest ones, unless the subject is a name."""
    names = {name for node in about for name in entities(node_text(node)[:MAX_REQUEST_CHARS])}
    if subject & word_terms(" ".join(names)):
        return about
    closeness = _closeness(readings, request, about)
    floor = max(closeness) - _MARGIN_OF_A_MENTION
    return [node for node, value in zip(about, closeness, strict=True) if value >= floor]


def _what_gives_away(reader: Reader, request: NodeState, hidden: list[NodeState]) -> list[NodeState]:
    """Returns the assistant's replies to the hidden turns that repeat any of their words."""
    turn_ids = {id for node in hidden for id in (node.sources if node.is_extracted else [node.id])}
    terms = {term for node in hidden for term in word_terms(node_text(node)[:MAX_REQUEST_CHARS])}
    found = reader.nodes_with_terms(sorted(terms)[:_MAX_TERMS_OF_A_REPLY], _MAX_HIDDEN_NODES) if terms else []
    return [
        node
        for node in found
        if node.role == "assistant"
        and node.created_position < request.created_position
        and not (node.pinned or node in hidden)
        and any(turn.id in turn_ids for turn in reader.turns_before(node, 1))
    ]


def _nodes_about(
    reader: Reader, readings: Readings, request: NodeState, subject: frozenset[str], reading: Reading
) -> list[NodeState]:
    """Returns the nodes that have most of a subject's terms, or else the one that it describes best.

    If that one is called by a name, as in "erase Carla completely", all that mentions the name goes too.
    """
    found = _within_reach(reader, request, reader.nodes_with_terms(subject, 2 * _MAX_HIDDEN_NODES))
    with_texts = [(node, node_text(node)) for node in found]
    about = mentioning(subject, with_texts)
    if any(value >= _MIN_CLOSENESS_OF_A_MENTION for value in _closeness(readings, reading, about)):
        return about

    likeliest = np.argsort(-reading.main_statement["categories"])[:_LIKELY_CATEGORIES]
    stored = reader.statements_of_categories([CATEGORIES[n] for n in likeliest], _CANDIDATES_PER_CATEGORY)
    candidates = [*found, *_within_reach(reader, request, stored)]
    candidates.sort(key=lambda node: not node.is_extracted)  # of a fact and a turn that are alike, the fact
    shared = [_shared_terms(subject, node) for node in candidates]
    scores = np.add(_closeness(readings, reading, candidates), [_SHARED_TERM * bool(one) for one in shared])
    if not candidates or scores.max() < _MIN_CLOSENESS:
        return []
    best, terms = candidates[scores.argmax()], shared[scores.argmax()]
    # To lose the wrong allergy is worse than to keep the right one, so a constraint has to be named.
    is_constraint = any(node.type == "constraint" for node in (best, *reader.facts_from([best.id])))
    if is_constraint and 2 * len(terms) <= len(subject):
        return []
    name = terms & word_terms(" ".join(entities(node_text(best)[:MAX_REQUEST_CHARS])))
    return list({node.id: node for node in (best, *mentioning(name, with_texts))}.values())


def _shared_terms(subject: frozenset[str], node: NodeState) -> frozenset[str]:
    beginnings = {term[:_COMPARED_LETTERS] for term in word_terms(node_text(node)[:MAX_REQUEST_CHARS])}
    return frozenset(term for term in subject if term[:_COMPARED_LETTERS] in beginnings)


def _within_reach(reader: Reader, request: NodeState, nodes: Iterable[NodeState]) -> list[NodeState]:
    """Returns the nodes that a request may hide: those from before it that its speaker has a say over.

    When a space is read again, a fact may be older than the request and yet come from a later turn.
    """
    own = [
        node
        for node in nodes
        if node.source != "system"
        and not (node.pinned or node.type == "summary")
        and node_speaker(node) in (None, node_speaker(request))
    ]
    turns = reader.nodes({node.sources[-1] for node in own if node.is_extracted and node.sources})
    stated = {node.id: node.stated or node.created_position for node in (*own, *turns)}

    def last_stated(node: NodeState) -> str:
        return stated.get(node.sources[-1] if node.is_extracted and node.sources else node.id, "")

    return [node for node in own if last_stated(node) < (request.stated or "")]


def _closeness(readings: Readings, request: Reading, nodes: list[NodeState]) -> list[float]:
    """Returns how close each node's link vector is to a request's, or 0 for a node that was not read."""
    readings.load(nodes, _MAX_NEW_READINGS)
    query = request.main_statement["query"].astype(np.float32)
    return [
        max((float((passage.reading.statements["key"] @ query).max()) for passage in passages), default=0.0)
        for passages in (readings.of(node) if readings.has(node) else [] for node in nodes)
    ]
