"""Checks that what an LLM wrote invents no number or identifier, and keeps the language of its source."""

import re

from treemem_core.languages.terms import normalize
from treemem_core.languages.tokens import is_chinese
from treemem_schemas.triples import Triple

_THOUSANDS_SEPARATOR = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_DATE = re.compile(r"([0-9]{4})[-年]([0-9]{1,2})[-月]([0-9]{1,2})")
# A URL, an email address, a mix of letters and digits such as HZ-20419, or a code in capitals.
_IDENTIFIER = re.compile(
    r"https?://[!-~]*[\w/]|[\w.+-]{1,64}@[\w.-]*\w|\b(?:[A-Za-z]+[-_]?[0-9]|[0-9]+[A-Za-z]+[0-9])[\w-]*"
    r"|\b[A-Z]{5,}\b",
    re.ASCII,
)
_NUMBER_WORDS = dict(
    zip(
        "two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty".split(),  # noqa: SIM905
        [*range(2, 13), 20, 30, 40, 50],
        strict=True,
    )
)
_HAN = re.compile(r"[\u3400-\u9fff]")


def is_grounded(text: str, source: str, allowed_days: list[str]) -> bool:
    """Returns whether `text` is in the language of `source`, and takes all its numbers and identifiers there.

    `allowed_days` are ISO dates that the text may name although the source does not, such as the day on
    which the source was said.
    """
    if is_chinese([source]) != is_chinese([text]) and bool(_HAN.search(source)) != bool(_HAN.search(text)):
        return False
    normalized_source = normalize(source)
    for identifier in map(normalize, _IDENTIFIER.findall(text)):
        if not re.search(rf"(?<![a-z0-9]){re.escape(identifier)}(?![a-z0-9])", normalized_source):
            return False
    allowed = {_year_month_day(match) for match in _DATE.finditer(" ".join(allowed_days))}
    undated = _DATE.sub(lambda match: " " if _year_month_day(match) in allowed else match[0], text)
    return adds_no_number(undated, source)


def names_only_known(relation: Triple, source: str) -> bool:
    """Returns whether each end of a relation is the user, or is named in `source`."""
    known = f"the user {normalize(source)}"
    return all(normalize(name) in known for name in (relation.subject, relation.object))


def adds_no_number(text: str, source: str) -> bool:
    """Returns whether every number in `text` is also in `source`."""
    return _numbers(text) <= _numbers(source)


def _year_month_day(match: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, match.groups()))


def _numbers(text: str) -> set[str]:
    """Returns a text's numbers in one form, so that "1,200.50" equals "1200.5" and "five" equals "5"."""
    plain = _THOUSANDS_SEPARATOR.sub("", normalize(text))
    numbers = _NUMBER.findall(plain)
    numbers += [str(_NUMBER_WORDS[word]) for word in re.findall("[a-z]+", plain) if word in _NUMBER_WORDS]
    return {(number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0") for number in numbers}
