"""Writes a name in Latin letters, so that 李明 can be matched with "Li Ming"."""

import re

from anyascii import anyascii

from treemem_core.languages.entities import SURNAMES
from treemem_core.languages.terms import normalize

_HAN = re.compile(r"[\u3400-\u9fff]+")
_SYLLABLE = re.compile("[A-Z][a-z]*")
_FULL_CHINESE_NAME = re.compile(rf"[{SURNAMES}][\u4e00-\u9fff]{{1,2}}")
_FULL_LATIN_NAME = re.compile(r"[A-Z][a-z]{1,11}(?:[ -][A-Za-z]{1,11}){1,2}")
# Keeps a spelling apart from a term that looks the same.
_SPELLING_MARK = "^"


def latin_forms(name: str) -> list[str]:
    """Returns how a normalised name in another script is written in Latin letters, without spaces.

    A Chinese name has two forms, since its surname may come first or last.
    """
    if name.isascii():
        return []
    syllables = _SYLLABLE.findall(anyascii(name)) if _HAN.fullmatch(name) else []
    if 1 < len(syllables) <= 4:
        return ["".join(order).lower() for order in (syllables, [*syllables[1:], syllables[0]])]
    return [compact(anyascii(name).lower())]


def compact(name: str) -> str:
    """Returns a name without its spaces and hyphens."""
    return name.replace(" ", "").replace("-", "")


def spelling_terms(name: str, in_query: bool) -> list[str]:
    """Returns the terms by which a person's full name in one script finds that name in the other.

    Each is marked with the script of the text that has it, so two Chinese names that sound alike stay apart.
    """
    if _FULL_CHINESE_NAME.fullmatch(name):
        is_chinese, forms = True, latin_forms(name)
    elif _FULL_LATIN_NAME.fullmatch(name):
        is_chinese, forms = False, [compact(normalize(name))]
    else:
        return []
    script = "zh" if is_chinese != in_query else "en"
    return [f"{script}{_SPELLING_MARK}{form}" for form in forms]
