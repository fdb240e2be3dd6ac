"""Works out what a user's "forget that…" or "don't remember this" asks to have hidden."""

from collections.abc import Iterable
from functools import cache
from itertools import islice
from operator import itemgetter

import numpy as np
import orjson

from treemem_core.extraction.by_model import is_users_turn
from treemem_core.extraction.failures import map_nodes, skip_on_failure
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.extraction.readings import Readings, ReadPassage
from treemem_core.extraction.result import ExtractionResult
from treemem_core.languages.own_words import own_words
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import has_content_words, word_terms
from treemem_core.models.reading import WEIGHTS_FOLDER, Reading
from treemem_core.search.subject import mentioning, without_cited
from treemem_core.tree.state import NodeState
from treemem_schemas.categories import CATEGORIES

REQUEST_TERMS_FILE = WEIGHTS_FOLDER / "request_terms.json"
_REQUEST_FROM = 0.6
# A longer turn is a document that happens to hold such words.
_MAX_REQUEST_CHARS = 2000
_MAX_SUBJECT_TERMS = 16
_MAX_HIDDEN_NODES = 100
_EARLIER_TURNS = 4
# Where no node has the request's words, the closest memory is meant if its link vector is this close.
_MIN_CLOSENESS = 0.55
_SURE_CLOSENESS = 0.8
# Where nodes have the request's words but none is even this close, they have them by chance.
_MIN_CLOSENESS_OF_A_MENTION = 0.3
_MAX_SENTENCES = 8
_CANDIDATES_PER_CATEGORY = 200
_MAX_NEW_READINGS = 100


def asks_to_forget(reading: Reading) -> bool:
    """Returns whether a passage asks that something earlier be forgotten, or that it not be remembered."""
    return reading.probability("forget_request", "off_the_record") >= _REQUEST_FROM


def obey_requests(
    reader: Reader, readings: Readings, result: ExtractionResult, batch: list[NodeState]
) -> list[NodeState]:
    """Adds to a result what a batch asks to have forgotten, and returns the nodes that are left to extract.

    A request is handled in a result of its own, once all that was said before it has been extracted and
    indexed. So this may move `result.through` back, which leaves the rest of the batch for later.
    """
    flags = map_nodes(reader, batch, lambda node: not node.obeyed and _is_request(node, readings))
    request = next((node for node, is_request in flags if is_request), None)
    if request and request is batch[0]:
        result.through = request.stated or result.through
        with skip_on_failure(reader, request.id):
            for node in _nodes_to_hide(reader, readings, request):
                result.add_forgetting(node, request)
        return []
    if request:
        batch = batch[: batch.index(request)]
        result.through = batch[-1].stated or result.through
    # A reply such as "I have forgotten your allergy" would give the subject back.
    replies = {node.id: node for node in batch if node.role == "assistant"}
    for reply_id, answered in reader.requests_answered(replies.values()).items():
        if _subject_terms(node_text(answered)) & word_terms(
            node_text(replies[reply_id])[:_MAX_REQUEST_CHARS]
        ):
            result.add_forgetting(replies[reply_id], answered)
    # A request that was carried out and then restored states nothing either.
    return [node for node in batch if not node.obeyed]


def _is_request(node: NodeState, readings: Readings) -> bool:
    """Returns whether a node is such a request in the user's own words. A tool or a page cannot make one."""
    if not is_users_turn(node) or node.role != "user" or len(node_text(node)) > _MAX_REQUEST_CHARS:
        return False
    return _asking_passage(node, readings) is not None


def _asking_passage(node: NodeState, readings: Readings) -> ReadPassage | None:
    """Returns a turn's first passage that asks to forget, and still does without what it quotes."""
    for start, text, reading in readings.of(node):
        if asks_to_forget(reading):
            own = own_words(node_text(node))[start : start + len(text)]
            if own.strip() and (own_reading := readings.of_text(own)) and asks_to_forget(own_reading):
                return ReadPassage(start, own, own_reading)
    return None


def _nodes_to_hide(reader: Reader, readings: Readings, request: NodeState) -> list[NodeState]:
    """Returns what a request is about, and last the request itself, which repeats it."""
    passage = _asking_passage(request, readings)
    assert passage
    is_off_the_record = passage.reading.probability("off_the_record") > passage.reading.probability(
        "forget_request"
    )
    if is_off_the_record and _subject_terms(passage.text):
        return [request]
    subject, reading = _subject_of(passage, readings)
    found = _within_reach(reader, request, reader.nodes_with_terms(subject, 2 * _MAX_HIDDEN_NODES))
    about = mentioning(subject, [(node, node_text(node)) for node in found])
    if not any(value >= _MIN_CLOSENESS_OF_A_MENTION for value in _closeness(readings, reading, about)):
        categories = [CATEGORIES[n] for n in np.argsort(-reading.main_statement["categories"])[:3]]
        stored = reader.statements_of_categories(categories, _CANDIDATES_PER_CATEGORY)
        about = _closest(readings, reading, subject, _within_reach(reader, request, stored))
    if not (about or subject):  # "forget what I just said"
        earlier = filter(is_users_turn, reader.turns_before(request, _EARLIER_TURNS))
        about = _within_reach(reader, request, earlier)[-1:]
    about = without_cited(about, [node for node in about if node.is_extracted])
    return [*about[:_MAX_HIDDEN_NODES], request]


def _subject_of(passage: ReadPassage, readings: Readings) -> tuple[frozenset[str], Reading]:
    """Returns the terms of a request's subject, and the reading of the words that name it.

    These are the first sentence that both asks and names something, or else the whole passage. In "Forget my
    diabetes. What can I cook with rice?" the rice is no part of the subject.
    """
    for start, stop in islice(sentences(passage.text), _MAX_SENTENCES):
        text = passage.text[start:stop]
        subject = _subject_terms(text)
        if subject and (reading := readings.of_text(text)) and asks_to_forget(reading):
            return subject, reading
    return _subject_terms(passage.text), passage.reading


def _subject_terms(text: str) -> frozenset[str]:
    """Returns the terms of a request that say what it is about, and not that it is a request."""
    if not has_content_words(text):
        return frozenset()
    return frozenset(sorted(word_terms(text) - _request_terms())[:_MAX_SUBJECT_TERMS])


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


def _closest(
    readings: Readings, request: Reading, subject: frozenset[str], candidates: list[NodeState]
) -> list[NodeState]:
    """Returns the one candidate that a request describes in other words, if there is one."""
    scored = zip(_closeness(readings, request, candidates), candidates, strict=True)
    closeness, closest = max(scored, key=itemgetter(0), default=(0.0, None))
    if not closest or closeness < _MIN_CLOSENESS:
        return []
    # To lose the wrong allergy is worse than to keep the right one, so a constraint has to be named.
    is_named = 2 * len(subject & word_terms(node_text(closest))) > len(subject)
    return [closest] if is_named or closest.type != "constraint" or closeness >= _SURE_CLOSENESS else []


@cache
def _request_terms() -> frozenset[str]:
    """Returns the terms that, in the training data, word a request and seldom name its subject."""
    return frozenset(orjson.loads(REQUEST_TERMS_FILE.read_bytes()))
