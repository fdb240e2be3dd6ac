"""Compares names, and gives the keys under which the nodes that hold a name are found."""

import re
from functools import lru_cache
from hashlib import blake2b

from treemem_core.graph.statements import Reference
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.terms import normalize
from treemem_core.languages.transliteration import compact, latin_forms

_ARTICLE_OR_TITLE = re.compile(r"^(?:the|mr|mrs|ms|miss|dr|prof)\.? ")
_PERSONAL_TITLE = re.compile(r"(mr|mrs|ms|miss)\.? ")
_HAN = re.compile(r"[\u3400-\u9fff]+")
_LEGAL_FORM = re.compile(r",? (?:inc|corp|corporation|ltd|llc|plc|gmbh|ag|co)\.?$|(?:有限)?公司$|集团$|项目$")
_PROJECT = re.compile(r"^project | project$")
_MAX_INDEXED_WORDS = 8


@lru_cache(maxsize=50_000)
def name_key(name: str) -> str:
    """Returns the form in which two spellings of a name are equal, whatever their case, accents or title."""
    return _ARTICLE_OR_TITLE.sub("", " ".join(normalize(name).replace("’", "'").split())) or name


def title_of(name: str) -> str:
    """Returns the title that tells apart people of one surname, or "". "Ms" is taken for "Mrs"."""
    match = _PERSONAL_TITLE.match(name.lower())
    return {"ms": "mrs"}.get(match[1], match[1]) if match else ""


def without_legal_form(key: str) -> str:
    """Returns a name without words such as "Inc" or "Project", which people leave out."""
    return _PROJECT.sub("", _LEGAL_FORM.sub("", key)) or key


def short_forms(key: str) -> list[str]:
    """Returns the given name and the family name in a person's full name. A Chinese surname is too common."""
    if _HAN.fullmatch(key):
        return [key[-2:]] if len(key) in (3, 4) else []
    words = re.split("[ ·]", key)
    return [word for word in (words[0], words[-1]) if len(word) > 1] if 1 < len(words) <= 4 else []


def search_words(key: str) -> set[str]:
    """Returns the parts of a name, any of which another name for the same entity may share."""
    words = {word for word in re.split("[ ·]", key)[:_MAX_INDEXED_WORDS] if word not in STOP_WORDS}
    if _HAN.search(key):
        words |= {key[:2], key[-2:]}
    return {key, compact(key), without_legal_form(key), *words, *latin_forms(key)} - {""}


def index_keys(reference: Reference) -> frozenset[int]:
    """Returns the numbers under which the nodes that hold a name, a form of it or its role are indexed."""
    words = search_words(name_key(reference.name)) if reference.name else set()
    if reference.role:
        words.add(name_key(reference.role))
    digests = (blake2b(word.encode(), digest_size=8).digest() for word in words)
    return frozenset(int.from_bytes(digest, signed=True) for digest in digests)
