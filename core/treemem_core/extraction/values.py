"""Finds the values in a text that an agent may have to give back exactly: ids, amounts, dates and URLs."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import orjson

_MAX_VALUE_CHARS = 60
_MAX_VALUE_WORDS = 5
_MAX_URL_CHARS = 300
_MAX_LABEL_CHARS = 30
_MAX_VALUES = 2000
_MAX_JSON_DEPTH = 32
# One alternative a line: a URL, an email address, a file path, anything with a digit in it, a code in
# capitals, and a name in snake case.
_VALUE = re.compile(
    r"""https?://[^\s"'<>()\[\]{}\\]*[\w/=]
    |[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+
    |(?<![\w/])(?:~|\.{1,2})?(?:/[\w.-]*\w){2,}
    |(?<!\w)[$€£¥#]?(?=[\w.,:/+-]{0,40}?[0-9])\w+(?:(?:[-.:/+]|,(?=[0-9]{3}\b))\w+)*%?
    |\b[A-Z][A-Z_]{2,}\b
    |\b[A-Za-z]+(?:_[A-Za-z]+)+\b""",
    re.ASCII | re.VERBOSE,
)
_QUOTED = re.compile(r"""["“「]([^"“”「」\n]{2,60}?)[.,]?["”」]""")
_PROPER_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+){0,3}")
_PLAIN_NUMBER = re.compile(r"[$€£¥]?[0-9][0-9.,:]*(?:st|nd|rd|th|%|[ap]m)?")
# Where a web agent clicked is of no use once the screen has changed.
_SCREEN_POINT = re.compile(r"\((?:\w+=)?-?[0-9]+, ?(?:\w+=)?-?[0-9]+\)")
_HAN = re.compile(r"[\u3400-\u9fff]")


class ExactValue(NamedTuple):
    """A value as it was written. `label` is the JSON key that it came under, if any."""

    text: str
    label: str = ""

    @property
    def is_number(self) -> bool:
        """Whether it is an amount, a count or a time of day. Five or more bare digits are an identifier."""
        return bool(_PLAIN_NUMBER.fullmatch(self.text)) and not (self.text.isdecimal() and len(self.text) > 4)

    @property
    def is_identifier(self) -> bool:
        """Whether it is a code, an address or a path, as opposed to a number or ordinary words."""
        return not self.is_number and bool(_VALUE.fullmatch(self.text))


def parse_json(text: str) -> Any:
    """Returns the JSON object or array that a text consists of, or None if it is anything else."""
    try:
        return orjson.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except orjson.JSONDecodeError:
        return None


def values_in(text: str, names: bool = False) -> list[ExactValue]:
    """Returns the first values of a text, be it JSON or prose. With `names`, proper names in prose count."""
    data = parse_json(text)
    values = _prose_values(text, names) if data is None else json_values(data)
    return list(islice(values, _MAX_VALUES))


def json_values(data: Any, label: str = "", depth: int = 0) -> Iterator[ExactValue]:
    """Yields the short strings and the numbers in parsed JSON. A long string is searched as prose."""
    if depth > _MAX_JSON_DEPTH or data is None or isinstance(data, bool):
        return
    if isinstance(data, dict):
        for key, item in data.items():
            if _key_is_a_value(key):
                yield ExactValue(key, label)
                yield from json_values(item, label, depth + 1)
            else:
                yield from json_values(item, key[:_MAX_LABEL_CHARS], depth + 1)
    elif isinstance(data, list):
        for item in data:
            yield from json_values(item, label, depth + 1)
    else:
        text = " ".join(str(data).split())
        if not text or not _is_short(text):
            yield from _prose_values(text, names=False)
        elif not _SCREEN_POINT.fullmatch(text):
            yield ExactValue(text, label)


def _key_is_a_value(key: str) -> bool:
    """Returns whether a JSON key is an id, as "card_7815" is, and not a field's name, as "address1" is."""
    if not 5 < len(key) <= _MAX_VALUE_CHARS or key[:-1].isalpha():
        return False
    return any(map(str.isdigit, key)) and ExactValue(key).is_identifier


def _is_short(text: str) -> bool:
    """Returns whether a text is short enough to keep whole. A Chinese character counts as three."""
    if text.startswith("http") and " " not in text:
        return len(text) <= _MAX_URL_CHARS
    length = len(text) + 2 * len(_HAN.findall(text[:_MAX_VALUE_CHARS]))
    return length <= _MAX_VALUE_CHARS and text.count(" ") < _MAX_VALUE_WORDS


def _prose_values(text: str, names: bool) -> Iterator[ExactValue]:
    """Yields whatever looks exact, then short quotations, and then with `names` the proper names."""
    for match in _VALUE.finditer(text):
        is_url_or_path = "/" in match[0][: len("https://")]
        # A lone digit numbers a list more often than it is a value.
        if 1 < len(match[0]) <= (_MAX_URL_CHARS if is_url_or_path else _MAX_VALUE_CHARS):
            yield ExactValue(match[0])
    for pattern in (_QUOTED, _PROPER_NAME) if names else (_QUOTED,):
        yield from (ExactValue(value) for value in pattern.findall(text) if _is_short(value))
