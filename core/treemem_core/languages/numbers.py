"""Finds the other ways in which a number in a text may be typed into a search."""

import re

from treemem_core.languages.terms import normalize

# Groups of digits, as in "+44 7700 900123", "(555) 010-4477" or "138 1234 5678".
_GROUPED_DIGITS = re.compile(r"(?<![0-9])[0-9]{1,20}(?:\)?[ .\-\u2010-\u2013]?\(?(?<![0-9])[0-9]{1,20}){0,7}")
_NOT_A_DIGIT = re.compile(r"[^0-9]")
_DATE = re.compile(r"[0-9]{4}[-.][0-9]{2}[-.][0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{4}")
_DIGITS_BESIDE_A_LETTER = re.compile(r"(?<=[a-z])[0-9]{3,20}(?![0-9])|(?<![0-9])[0-9]{3,20}(?=[a-z])")
_DIGIT = re.compile(r"\d")
# A phone number ends in these many digits, with or without its country and area codes.
_LOCAL_NUMBER_DIGITS = 7


def number_terms(text: str) -> list[str]:
    """Returns the digits inside each identifier, and each long number without its spaces and by its end."""
    if not _DIGIT.search(text):
        return []
    normalized = normalize(text)
    found = _DIGITS_BESIDE_A_LETTER.findall(normalized)
    for grouped in _GROUPED_DIGITS.findall(_DATE.sub("/", normalized)):
        if len(digits := _NOT_A_DIGIT.sub("", grouped)) >= _LOCAL_NUMBER_DIGITS:
            found += [digits, digits[-_LOCAL_NUMBER_DIGITS:]]
    return list(dict.fromkeys(found))
