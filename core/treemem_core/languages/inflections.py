"""Stems words of languages other than English, so that "Katze" finds "Katzen" and "книга" finds "книги".

A few words are too little to tell their language by. So a word is stemmed as each language that uses its
script would stem it, and two words match if they share a stem.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from treemem_core.languages.terms import UNSPACED, normalize
from treemem_schemas.unicode import normalize_unicode

# The Snowball stemmers for each script, by the first word of its letters' names in Unicode.
_LANGUAGES = {
    "LATIN": ("german", "dutch", "swedish", "french", "spanish", "portuguese", "italian", "turkish"),
    "CYRILLIC": ("russian",),
    "GREEK": ("greek",),
    "ARABIC": ("arabic",),
    "ARMENIAN": ("armenian",),
    "DEVANAGARI": ("hindi",),
    "TAMIL": ("tamil",),
}
# With many stemmers at work, a shorter stem would be shared by unrelated words.
_MIN_LATIN_STEM_CHARS = 4
_MIN_OTHER_STEM_CHARS = 3
# Keeps a stem apart from a term that is spelt the same.
_STEM_MARK = "~"
_WORD = re.compile(rf"(?:[^\W\d_{UNSPACED}]|[\u064b-\u0652\u0900-\u0963\u0b82-\u0bcd]){{3,40}}")
# Common English words that the languages above lack, and the punctuation of JSON and of code.
_ENGLISH_OR_CODE = re.compile(
    r"\b(?:the|and|you|your|that|this|with|what|when|where|who|how|does|did|have|it|are|from|my|i'm)\b|[{}=]"
)
_thread_local = threading.local()


def foreign_stems(text: str) -> dict[str, tuple[str, ...]]:
    """Returns the stems of each word that may not be English. They can be indexed beside a text's terms."""
    lower = normalize_unicode("NFKC", text).lower()
    is_english = _ENGLISH_OR_CODE.search(lower) is not None
    if is_english and lower.isascii():
        return {}
    words = [word for word in _WORD.findall(lower) if not (is_english and word.isascii())]
    return {word: stems for word in words if (stems := _stems(word))}


@lru_cache(maxsize=50_000)
def _stems(word: str) -> tuple[str, ...]:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    shortest = _MIN_LATIN_STEM_CHARS if script == "LATIN" else _MIN_OTHER_STEM_CHARS
    stems = {normalize(_stemmer(language).stemWord(word)) for language in _LANGUAGES.get(script, ())}
    return tuple(_STEM_MARK + stem for stem in sorted(stems) if len(stem) >= shortest)


def _stemmer(language: str) -> Stemmer.Stemmer:
    """Returns this thread's stemmer for a language, since a stemmer is not thread-safe."""
    if not hasattr(_thread_local, language):
        setattr(_thread_local, language, Stemmer.Stemmer(language))
    return getattr(_thread_local, language)
