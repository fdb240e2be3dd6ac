"""The words by which a text is found."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import Stemmer

from treemem_core.languages.lexicon import IRREGULAR, STOP_WORDS

# Chinese, and Japanese, Korean and Thai, whose words are not bounded by spaces either.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0002ffff"
# A lone character is only a hint, unless it is a word of a short query.
HINT, _SHORT_QUERY_TERMS = 0.3, 30
_WORD = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963]){{1,64}}"  # Devanagari's vowel signs are no letters to `re`
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_HYPHENS = re.compile(r"[\u2010-\u2013\u2212]")
_RUNS = re.compile(rf"([{UNSPACED}]+)|({_WORD}(?:[-_./:@]{_WORD}){{0,15}}(?:\+\+|#(?!\w))?)")
_JOINS = re.compile(r"[-_./:@]")
_ACCENTS = re.compile(r"[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
_HAS_UNSPACED, _LONGEST_KEPT = re.compile(f"[{UNSPACED}]"), 40
_local = threading.local()


def normalize(text: str) -> str:
    """Without case, accents or differences of width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def terms(text: str) -> list[str]:
    """Stemmed words; identifiers whole and in parts; Chinese as characters, and as pairs of them."""
    if text.isascii() or not _HAS_UNSPACED.search(text):
        pieces = normalize(text).split()
        if max(map(len, pieces), default=0) <= _LONGEST_KEPT and (found := [*chain(*map(_of_piece, pieces))]):
            return found
    return [term for term, _ in _weighed(text)]


@lru_cache(maxsize=100_000)
def _of_piece(piece: str) -> tuple[str, ...]:
    """No term runs across a space, and most of what lies between two spaces has been seen before."""
    return tuple(term for term, _ in _terms(_runs(piece), STOP_WORDS))


def _runs(folded: str) -> list[tuple[str, str]]:
    return _RUNS.findall(_HYPHENS.sub("-", _THOUSANDS.sub("", folded)))


def query_terms(query: str) -> dict[str, float]:
    """Each term with its weight. One under 1 is a hint: it helps to rank, but is no match by itself."""
    counts: Counter[str] = Counter()
    weights: dict[str, float] = {}
    for term, weight in _weighed(query):
        counts[term] += 1
        weights[term] = max(weight, weights.get(term, 0.0))
    if len(weights) > _SHORT_QUERY_TERMS:
        weights |= {term: HINT for term in weights if len(term) == 1}
    return {term: weight * min(counts[term], 9) ** 0.5 for term, weight in weights.items()}


def segmented(text: str) -> list[str]:
    import rjieba  # loads a dictionary, which a deployment with no Chinese never needs

    words: list[str] = rjieba.cut(text)
    return words


def _weighed(text: str) -> list[tuple[str, float]]:
    """A text of nothing but stop words keeps them, so that "The Who" can be found."""
    runs = _runs(normalize(text))
    return list(_terms(runs, STOP_WORDS)) or list(_terms(runs, frozenset()))


def _terms(runs: list[tuple[str, str]], stop: frozenset[str]) -> Iterator[tuple[str, float]]:
    words: list[str] = []
    for unspaced, word in runs:
        if unspaced:
            yield from _characters(unspaced, stop)
        elif len(parts := _JOINS.split(word)) > 1:
            words += [word.replace("-", "").replace("_", ""), *parts]
        else:
            words.append(word)
    if not hasattr(_local, "stemmer"):  # a stemmer must stay on its thread
        _local.stemmer = Stemmer.Stemmer("english")
    for stem in _local.stemmer.stemWords([IRREGULAR.get(word, word) for word in words if word not in stop]):
        yield stem, 1.0


def _characters(run: str, stop: frozenset[str]) -> Iterator[tuple[str, float]]:
    """Pairs run across words, so a name is found however it was segmented, but never across a stop word."""
    last = ""
    for word in segmented(run):
        if word in stop:
            last = ""
            continue
        for character in word:
            yield character, 1.0 if len(word) == 1 else HINT
            if last:
                yield last + character, 1.0
            last = character


def has_content_words(text: str) -> bool:
    """Whether it has more than stop words, as "and why?" has not."""
    return any(_terms(_RUNS.findall(normalize(text)), STOP_WORDS))
