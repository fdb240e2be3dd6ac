"""Tells common English words from names and rare words."""

from functools import cache, lru_cache
from pathlib import Path

import orjson

from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.terms import terms

STEMS_FILE = Path(__file__).with_name("common_words.json")
"""The stems of common English words. `make train` learns them from the training data."""


@lru_cache(maxsize=50_000)
def is_common(word: str) -> bool:
    """Returns whether a word is a form of a common English word, whatever its case."""
    return word.lower() in STOP_WORDS or _stems().issuperset(terms(word))


@cache
def _stems() -> frozenset[str]:
    return frozenset(orjson.loads(STEMS_FILE.read_bytes()))
