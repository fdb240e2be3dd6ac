"""Tells the names that a text mentions from the everyday words that only look like names."""

import re

from treemem_core.graph.chinese_senses import TIME
from treemem_core.graph.relation_types import ROLES
from treemem_core.languages.chinese.simplify import simplify
from treemem_core.languages.common_words import is_common

_BEFORE_A_NOUN = re.compile(r"(?:^|[.!?:\n]|\b(?:my|our|his|her|your|their))\W*$", re.IGNORECASE)
_AFTER_A_PERSON = re.compile(r" (?!is\b|was\b|has\b)(?:\w+(?:s|ed)|left|met)\b")
_CONTEXT_CHARS = 12


def is_name(word: str, text: str) -> bool:
    """Returns whether a mention is a name. A role, a time and the "Pay" of "Pay is the problem" are not."""
    if word.lower() in ROLES or simplify(word) in ROLES or TIME.fullmatch(simplify(word)):
        return False
    if not (word.isascii() and word.isalpha() and word.istitle() and is_common(word)):
        return True
    places = [match.span() for match in re.finditer(rf"\b{word}\b", text)]
    return not places or any(
        _AFTER_A_PERSON.match(text, stop)
        or not _BEFORE_A_NOUN.search(text, max(0, start - _CONTEXT_CHARS), start)
        for start, stop in places
    )
