"""Recognises a request to forget, and separates its subject from its wording."""

import re
from functools import cache
from itertools import islice

import orjson

from treemem_core.extraction.reader import node_text
from treemem_core.extraction.readings import Readings, ReadPassage
from treemem_core.languages.own_words import own_words
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import has_content_words, word_terms
from treemem_core.models.reading import WEIGHTS_FOLDER, Reading
from treemem_core.tree.state import NodeState

REQUEST_TERMS_FILE = WEIGHTS_FOLDER / "request_terms.json"
MAX_REQUEST_CHARS = 2000
"""A longer turn is a document that happens to hold such words."""
_REQUEST_FROM = 0.6
# The model takes some bare commands for "I forget my…", so one of those needs less.
_BARE_COMMAND = re.compile(r"\s*(?:please )?forget (?:about )?(?:my|our) [\w' ]{1,40}[.!]?\s*", re.IGNORECASE)
_BARE_COMMAND_FROM = 0.1
_JUST_SAID = re.compile(
    r"\W*(?:\w+,? ){0,2}forget (?:what|everything) i just (?:said|told you)\W*", re.IGNORECASE
)
# To hide what the user asks to have kept is the worst mistake, and the model can overlook one "don't". So a
# negated verb of forgetting rules a request out, and so does "I don't remember".
_NEGATED = re.compile(
    r"\b(?:do ?n['’o]?t|never|n[o'’]t to|(?:must|should) ?n['’o]?t)(?: \w+)? "
    r"(?:forget|delete|erase|remove|wipe|drop|clear|lose)\b"
    r"|\bi (?:do ?n['’o]?t|can ?['’]?(?:no)?t)(?: \w+)? remember\b"
    r"|(?:[别別]|不[要许許准能可用]|勿)(?:[把将將][^，。,.]{1,20}?)?[给給]?[忘删刪清抹]",
    re.IGNORECASE,
)
_MAX_SUBJECT_TERMS = 16
_MAX_SENTENCES = 8


def asks_to_forget(reading: Reading, text: str = "") -> bool:
    """Returns whether a passage asks that something earlier be forgotten, or that it not be remembered."""
    if _NEGATED.search(text):
        return False
    if _JUST_SAID.fullmatch(text):
        return True
    threshold = _BARE_COMMAND_FROM if _BARE_COMMAND.fullmatch(text) else _REQUEST_FROM
    return reading.probability("forget_request", "off_the_record") >= threshold


def asking_passage(turn: NodeState, readings: Readings) -> ReadPassage | None:
    """Returns a turn's first passage that asks to forget, and still does without what it quotes."""
    for start, text, reading in readings.of(turn):
        if asks_to_forget(reading, text):
            own = own_words(node_text(turn))[start : start + len(text)]
            if own.strip() and (own_reading := readings.of_text(own)) and asks_to_forget(own_reading, own):
                return ReadPassage(start, own, own_reading)
    return None


def subject_of(passage: ReadPassage, readings: Readings) -> tuple[frozenset[str], Reading]:
    """Returns the terms of a request's subject, and the reading of the words that name it.

    These are the first sentence that both asks and names something, or else the whole passage. In "Forget my
    diabetes. What can I cook with rice?" the rice is no part of the subject.
    """
    for start, stop in islice(sentences(passage.text), _MAX_SENTENCES):
        text = passage.text[start:stop]
        subject = subject_terms(text)
        if subject and (reading := readings.of_text(text)) and asks_to_forget(reading, text):
            return subject, reading
    return subject_terms(passage.text), passage.reading


def subject_terms(text: str) -> frozenset[str]:
    """Returns the terms of a request that say what it is about, and not that it is a request."""
    if not has_content_words(text):
        return frozenset()
    return frozenset(sorted(word_terms(text) - _request_terms())[:_MAX_SUBJECT_TERMS])


@cache
def _request_terms() -> frozenset[str]:
    """Returns the terms that, in the training data, word a request and seldom name its subject."""
    return frozenset(orjson.loads(REQUEST_TERMS_FILE.read_bytes()))
