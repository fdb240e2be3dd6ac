"""Turns a text or a query into terms, the units that keyword search matches."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import Stemmer

from treemem_core.languages.chinese.simplify import simplify
from treemem_core.languages.lexicon import IRREGULAR_FORMS, STOP_WORDS
from treemem_schemas.unicode import normalize_unicode

# The character ranges of Thai, Japanese, Chinese and Korean, in which spaces do not mark off words.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0002ffff"
# The weight of a term that helps to rank but is no match by itself, such as one character of a longer word.
_HINT_WEIGHT = 0.3
# In a query of more terms than this, even a word of one character is only a hint.
_SHORT_QUERY_TERMS = 30
_MAX_COUNTED_REPEATS = 9
_MAX_CACHED_CHARS = 40

_HAS_UNSPACED = re.compile(f"[{UNSPACED}]")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_WORD = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963]){{1,64}}"  # `\w` leaves out Devanagari's vowel signs
# Group 1 is a run of an unspaced script. Group 2 is a word, or an identifier such as HZ-20419 or C++.
_RUN = re.compile(rf"([{UNSPACED}]+)|({_WORD}(?:[-_./:@]{_WORD}){{0,15}}(?:\+\+|#(?!\w))?)")
_IDENTIFIER_SEPARATOR = re.compile(r"[-_./:@]")
_THOUSANDS_SEPARATOR = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_UNICODE_HYPHEN = re.compile(r"[\u2010-\u2013\u2212]")
_ACCENT_OR_INVISIBLE = re.compile(r"[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,64}[A-Za-z]")  # such as a change of colour
_thread_local = threading.local()


def normalize(text: str) -> str:
    """Returns the text in lower case, without accents, invisible characters, colours or full-width forms.

    Traditional Chinese characters become simplified ones.
    """
    text = _TERMINAL_CODE.sub("", text)
    if text.isascii():
        return text.lower()
    decomposed = normalize_unicode("NFKD", text).casefold()
    return simplify(normalize_unicode("NFC", _ACCENT_OR_INVISIBLE.sub("", decomposed)))


def terms(text: str) -> list[str]:
    """Returns the terms under which a text is indexed, with repeats.

    These are stemmed words, identifiers both whole and in parts, and Chinese as single characters and pairs.
    """
    if text.isascii() or not _HAS_UNSPACED.search(text):
        chunks = normalize(text).split()
        if max(map(len, chunks), default=0) <= _MAX_CACHED_CHARS:
            chunk_terms = list(chain.from_iterable(map(_terms_of_chunk, chunks)))
            if chunk_terms:
                return chunk_terms
    return [term for term, _ in _weighted_terms(text)]


def query_terms(query: str) -> dict[str, float]:
    """Returns each term of a query with its weight.

    A term that weighs less than 1 is a hint: it helps to rank, but is no match by itself.
    """
    counts: Counter[str] = Counter()
    weights: dict[str, float] = {}
    for term, weight in _weighted_terms(query):
        counts[term] += 1
        weights[term] = max(weight, weights.get(term, 0.0))
    if len(weights) > _SHORT_QUERY_TERMS:
        weights |= {term: _HINT_WEIGHT for term in weights if len(term) == 1}
    return {term: weight * min(counts[term], _MAX_COUNTED_REPEATS) ** 0.5 for term, weight in weights.items()}


def content_terms(text: str) -> frozenset[str]:
    """Returns the terms of a text that count as a match by themselves."""
    return frozenset(term for term, weight in query_terms(text).items() if weight >= 1)


def word_terms(text: str) -> frozenset[str]:
    """Returns the content terms, without the pairs of Chinese characters that span two words."""
    if text.isascii():  # the quick way, which differs only in keeping the single letters of a long text
        return frozenset(terms(text))
    return content_terms(_UNSPACED_RUN.sub(lambda run: " ".join(segment_chinese(run[0])), text))


def has_content_words(text: str) -> bool:
    """Returns whether a text has any word but stop words. "And why?" has none."""
    return any(_terms_of_runs(_RUN.findall(normalize(text)), STOP_WORDS))


def segment_chinese(text: str) -> list[str]:
    """Splits Chinese text into words."""
    import rjieba  # loads a dictionary, which a deployment with no Chinese never needs

    words: list[str] = rjieba.cut(text)
    return words


@lru_cache(maxsize=100_000)
def _terms_of_chunk(chunk: str) -> tuple[str, ...]:
    """Returns the terms of the text between two spaces, which no term crosses.

    Most chunks recur, so the cache saves over a tenth of the time that indexing an English text takes.
    """
    return tuple(term for term, _ in _terms_of_runs(_runs(chunk), STOP_WORDS))


def _runs(normalized: str) -> list[tuple[str, str]]:
    """Returns the two groups of each match of `_RUN`, reading "1,000" as "1000"."""
    return _RUN.findall(_UNICODE_HYPHEN.sub("-", _THOUSANDS_SEPARATOR.sub("", normalized)))


def _weighted_terms(text: str) -> list[tuple[str, float]]:
    """Returns each term with its weight. A text of only stop words keeps them, so "The Who" can be found."""
    runs = _runs(normalize(text))
    return list(_terms_of_runs(runs, STOP_WORDS)) or list(_terms_of_runs(runs, frozenset()))


def _terms_of_runs(runs: list[tuple[str, str]], stop_words: frozenset[str]) -> Iterator[tuple[str, float]]:
    """Yields the weighted terms of the unspaced runs, and then the stems of the words."""
    words: list[str] = []
    for unspaced, word in runs:
        if unspaced:
            yield from _characters_and_pairs(unspaced, stop_words)
        elif len(parts := _IDENTIFIER_SEPARATOR.split(word)) > 1:
            words += [word.replace("-", "").replace("_", ""), *parts]
        else:
            words.append(word)
    if not hasattr(_thread_local, "stemmer"):  # a stemmer is not thread-safe
        _thread_local.stemmer = Stemmer.Stemmer("english")
    base_forms = [IRREGULAR_FORMS.get(word, word) for word in words if word not in stop_words]
    for stem in _thread_local.stemmer.stemWords(base_forms):
        yield stem, 1.0


def _characters_and_pairs(run: str, stop_words: frozenset[str]) -> Iterator[tuple[str, float]]:
    """Yields each character of an unspaced run, and each pair of neighbours, with its weight.

    Pairs cross words, so that a name is found however it was segmented, but they never cross a stop word.
    """
    previous = ""
    for word in segment_chinese(run):
        if word in stop_words:
            previous = ""
            continue
        for character in word:
            yield character, 1.0 if len(word) == 1 else _HINT_WEIGHT
            if previous:
                yield previous + character, 1.0
            previous = character
