"""Finds the words by which one passage leads to another: the names in it, and the subject that it is about.

These are guesses, and generous ones. A wrong guess does little harm, because no other passage shares it.
"""

import re
from functools import lru_cache
from itertools import dropwhile, takewhile

from treemem_core.languages.chinese.simplify import simplify
from treemem_core.languages.common_words import is_common
from treemem_core.languages.entities import SURNAMES, entities, tag_chinese
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.terms import UNSPACED, terms

_MAX_NAMES = 32
# In a text this short with no name in capitals, any word that is not common may be a name.
_MAX_CASUAL_CHARS = 120
_DETERMINERS = ("my", "our", "the", "his", "her", "their")
_LONG_WORD = re.compile(rf"[^\W\d_{UNSPACED}]{{3,40}}")
_ASCII_LONG_WORD = re.compile("[A-Za-z]{3,40}")  # finds the same words in an ASCII text, and is quicker
_INNER_CAPITAL = re.compile(r"[A-Z](?<=[a-z,] .)[a-z]")
_SUBJECT_CHARS = 120
_CHINESE_SUBJECT_CHARS = 20
_MAX_SUBJECT_WORDS = 2
_HAN = re.compile(r"[\u3400-\u9fff]")
# The segmenter often cuts a full name in the wrong place, so every surname is tried with what follows it.
_CHINESE_FULL_NAME = re.compile(rf"(?=([{SURNAMES}][\u4e00-\u9fff]{{2}}))")
# A short first line with no final punctuation. A remark in brackets is no part of it.
_HEADING = re.compile(r"[#\s]*+([^\n(（]{1,80})(?:[(（][^\n]*)?(?<![.!?,:。！？，：])\r?\n\s*+\S")
_WORD = re.compile(r"\w[\w&-]*|['’]s\b|[,.;:!?]")
# What follows a subject: an auxiliary, an adverb, a possessive, or a verb in the third person or the past.
_PREDICATE = re.compile(
    r"is|are|was|were|has|have|had|will|can|does|did|went|got|just|now|still|also|never|['’]s|\w{2,}(?:[^s]s|ed)"
)
# The segmenter's tags for the pronouns, particles, conjunctions, interjections, adverbs, times and
# punctuation that may come before a subject, and for the adverbs, times and prepositions that follow one.
_BEFORE_A_SUBJECT = ("r", "u", "y", "c", "d", "t", "x")
_AFTER_A_SUBJECT = ("d", "t", "p", "uj")


def names_in(text: str) -> list[str]:
    """Returns what may be the names of people, places and things in a passage."""
    simplified = simplify(text)
    full_names = [] if text.isascii() else _CHINESE_FULL_NAME.findall(simplified)
    is_casual = len(text) <= _MAX_CASUAL_CHARS and not _INNER_CAPITAL.search(text)
    words = (_ASCII_LONG_WORD if text.isascii() else _LONG_WORD).findall(text)
    uncommon = [word for word in words if (is_casual or word[0].isupper()) and not is_common(word)]
    return list(dict.fromkeys([*entities(simplified, _MAX_NAMES), *uncommon, *full_names]))[:_MAX_NAMES]


def subject_of(text: str) -> str:
    """Returns a passage's heading, or its first sentence's subject. A pronoun gives ""."""
    head = simplify(text[:_SUBJECT_CHARS])
    if "\n" in head and (heading := _HEADING.match(head)):
        return heading[1].rpartition(" > ")[2].strip()
    opening = head[:_CHINESE_SUBJECT_CHARS]
    return _chinese_subject(opening) if _HAN.search(opening) else _english_subject(head)


@lru_cache(maxsize=50_000)
def name_terms(name: str) -> frozenset[str]:
    """Returns the terms that a passage has if it has this name. Chinese gives only pairs of characters."""
    return frozenset(term for term in terms(name) if len(term) > 1)


def _english_subject(text: str) -> str:
    """Returns what stands before the first predicate, if it is a name or follows a word like "my"."""
    before: list[str] = []
    has_determiner = False
    for match in _WORD.finditer(text):
        word = match[0]
        if before and _PREDICATE.fullmatch(word):
            if has_determiner and len(before) <= _MAX_SUBJECT_WORDS:
                return " ".join(before)
            name = list(takewhile(lambda one: one[0].isupper() or not is_common(one), reversed(before)))[::-1]
            is_name = (
                len(name) > 1 or not all(map(is_common, name)) or (name and not text.startswith(name[0]))
            )
            return " ".join(name) if is_name else ""
        if word in ".!?":
            break
        if word.lower() in STOP_WORDS or not word[0].isalnum():
            before, has_determiner = [], word.lower() in _DETERMINERS
        else:
            before.append(word)
    return ""


def _chinese_subject(text: str) -> str:
    """Returns the first word that is no mere opening, if it is a noun or stands where a subject does."""
    tagged = [
        *dropwhile(
            lambda pair: pair[1].startswith(_BEFORE_A_SUBJECT) or pair[0] in STOP_WORDS, tag_chinese(text)
        ),
        ("", ""),
        ("", ""),
    ]
    (word, tag), (following, following_tag) = tagged[:2]
    if len(word) == 1 and word in SURNAMES:
        return word + following[:1]
    is_subject = "n" in tag or following_tag.startswith(_AFTER_A_SUBJECT) or following in ("是", "叫")
    return (word if word.isascii() else word[:2]) if is_subject and len(word) > 1 else ""
