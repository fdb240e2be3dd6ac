"""Checks that a fact invents nothing that can be checked."""

import re

from treemem_core.languages.terms import normalize
from treemem_core.languages.tokens import is_chinese

_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_DATE = re.compile(r"([0-9]{4})[-年]([0-9]{1,2})[-月]([0-9]{1,2})")
_IDENTIFIER = re.compile(
    r"https?://[!-~]*[\w/]|[\w.+-]{1,64}@[\w.-]*\w|\b(?:[A-Za-z]+[-_]?[0-9]|[0-9]+[A-Za-z]+[0-9])[\w-]*"
    r"|\b[A-Z]{5,}\b",
    re.ASCII,
)
_SPELT = dict(
    zip(
        "two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty".split(),  # noqa: SIM905
        [*range(2, 13), 20, 30, 40, 50],
        strict=True,
    )
)
_HAN = re.compile(r"[\u3400-\u9fff]")


def grounded(fact: str, source: str, days: list[str]) -> bool:
    """Whether its numbers and identifiers are its source's, and its language too. It may name the `days`."""
    if is_chinese([source]) != is_chinese([fact]) and bool(_HAN.search(source)) != bool(_HAN.search(fact)):
        return False
    said = normalize(source)
    for name in map(normalize, _IDENTIFIER.findall(fact)):
        if not re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", said):
            return False
    allowed = {_day(match) for match in _DATE.finditer(" ".join(days))}
    undated = _DATE.sub(lambda match: " " if _day(match) in allowed else match[0], fact)
    return _numbers(undated) <= _numbers(source)


def same_numbers(one: str, other: str) -> bool:
    return _numbers(one) <= _numbers(other)


def _day(match: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, match.groups()))


def _numbers(text: str) -> set[str]:
    plain = _THOUSANDS.sub("", normalize(text))
    found = _NUMBER.findall(plain) + [str(_SPELT[w]) for w in re.findall("[a-z]+", plain) if w in _SPELT]
    return {(number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0") for number in found}
