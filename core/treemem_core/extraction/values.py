"""The values in a text that an agent may have to give back exactly: ids, amounts, dates, URLs, codes."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

LONGEST, _LONGEST_URL, _MOST, _DEEPEST = 60, 300, 2000, 32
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
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+){0,3}")
_PLAIN_NUMBER = re.compile(r"[$€£¥]?[0-9][0-9.,:]*(?:st|nd|rd|th|%|[ap]m)?")
_POINT = re.compile(r"\((?:\w+=)?-?[0-9]+, ?(?:\w+=)?-?[0-9]+\)")  # on a screen that has since changed
_HAN = re.compile(r"[\u3400-\u9fff]")


class Found(NamedTuple):
    """`label` is the key that JSON had it under."""

    text: str
    label: str = ""

    @property
    def is_number(self) -> bool:
        """An amount, a count or a time of day. A long run of digits is an identifier."""
        return bool(_PLAIN_NUMBER.fullmatch(self.text)) and not (self.text.isdecimal() and len(self.text) > 4)

    @property
    def is_identifier(self) -> bool:
        return not self.is_number and bool(_VALUE.fullmatch(self.text))


def parsed(text: str) -> Any:
    """The object or array that a text is, or None."""
    try:
        return orjson.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except orjson.JSONDecodeError:
        return None


def values_in(text: str, names: bool = False) -> list[Found]:
    """Of JSON, its short leaves; of prose, what looks exact, and with `names` what is capitalised too."""
    data = parsed(text)
    found = _in_prose(text, names) if data is None else leaves(data)
    return [one for one, _ in zip(found, range(_MOST), strict=False)]


def leaves(data: Any, label: str = "", depth: int = 0) -> Iterator[Found]:
    if depth > _DEEPEST or data is None or isinstance(data, bool):
        return
    if isinstance(data, dict):
        for key, item in data.items():
            is_value = Found(key).is_identifier and any(map(str.isdigit, key)) and len(key) > 5
            is_value = is_value and not (key[:-1].isalpha() or len(key) > LONGEST)
            yield from [Found(key, label)] * is_value
            yield from leaves(item, label if is_value else key[:30], depth + 1)
    elif isinstance(data, list):
        for item in data:
            yield from leaves(item, label, depth + 1)
    elif (text := " ".join(str(data).split())) and _is_short(text):
        yield from [Found(text, label)] * (not _POINT.fullmatch(text))
    else:
        yield from _in_prose(text, names=False)


def _is_short(text: str) -> bool:
    if text.startswith("http") and " " not in text:
        return len(text) <= _LONGEST_URL
    return len(text) + 2 * len(_HAN.findall(text[:LONGEST])) <= LONGEST and text.count(" ") < 5


def _in_prose(text: str, names: bool) -> Iterator[Found]:
    for match in _VALUE.finditer(text):
        # A lone digit numbers a list more often than it is a value.
        if len(match[0]) > 1 and (len(match[0]) <= LONGEST or "/" in match[0][:_LONGEST_URL][:8]):
            yield from [Found(match[0])] * (len(match[0]) <= _LONGEST_URL)
    for pattern in (_QUOTED, _NAME) if names else (_QUOTED,):
        yield from (Found(value) for value in pattern.findall(text) if _is_short(value))
