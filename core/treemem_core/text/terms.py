"""The words by which a text is found."""

import re
import threading
import unicodedata

import Stemmer

_HAN = r"\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
_RUNS = re.compile(rf"([{_HAN}]+)|([^\W{_HAN}]{{1,64}})")
_local = threading.local()


def terms(text: str) -> list[str]:
    """Stemmed words; Chinese, which has no spaces, as single characters and pairs."""
    if not hasattr(_local, "stemmer"):  # a stemmer must stay on its thread
        _local.stemmer = Stemmer.Stemmer("english")
    found: list[str] = []
    words: list[str] = []
    for han, word in _RUNS.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            words.append(word)
        else:
            found += [*han, *map(str.__add__, han, han[1:])]
    found += _local.stemmer.stemWords(words)
    return found
