"""Takes secrets out of content before the log, where they could not be edited."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from treemem_events.codec.masking import contacts, credentials, numbers
from treemem_events.codec.masking.rule import DIGITS, Rule
from treemem_schemas.events import Event

_RULES: dict[str, list[Rule]] = {
    "credentials": credentials.RULES,
    "national_ids": numbers.NATIONAL_IDS,
    "cards": numbers.CARDS,
    "emails": contacts.EMAILS,
    "phones": contacts.PHONES,
}
_SHORTEST_NUMBER, _LONGEST_NUMBER = 10**10, 30
_ESCAPE = re.compile(r"\\{1,8}u(?!00[0-7]|[dD][89a-fA-F])([0-9a-fA-F]{4})")


def masked(event: Event, kinds: Collection[str]) -> Event:
    """Returns an event with these kinds of secret masked in its content, unless its type declares not to."""
    data, content = event.data, getattr(event.data, "content", None)
    if not (kinds and data and content and data.SPEC.masked):
        return event
    changed = {}
    for name, value in vars(content).items():
        if value and (masked_value := mask(value, kinds)) != value:
            changed[name] = masked_value
    if not changed:
        return event
    return replace(event, data=data.model_copy(update={"content": content.model_copy(update=changed)}))


@cache
def _chosen(kinds: tuple[str, ...]) -> tuple[list[Rule], set[str], set[str]]:
    """With all of their hints, none of which most texts hold, and with those that plain prose could hold."""
    rules = [rule for kind, rules in _RULES.items() if kind in kinds for rule in rules]
    hints = {hint for rule in rules for hint in rule.hints}
    return rules, hints, {hint for hint in hints if hint.isascii() and "_" not in hint}


def mask(value: Any, kinds: Collection[str]) -> Any:
    """Takes any JSON value. Masking it twice gives what masking it once does."""
    match value:
        case str():
            return (
                _mask_escaped(value, kinds)
                if "\\" in value and _ESCAPE.search(value)
                else _mask_text(value, kinds)
            )
        case int() if abs(value) >= _SHORTEST_NUMBER and (text := mask(str(value), kinds)) != str(value):
            return text
        case list() | tuple():
            return [mask(item, kinds) for item in value]
        case dict():
            return {key: _mask_entry(key, inner, kinds) for key, inner in value.items()}
    return value


def _mask_entry(key: str, value: Any, kinds: Collection[str]) -> Any:
    """Its key may be the name that tells what a value is."""
    if "credentials" in kinds and credentials.is_secret(key, value):
        return credentials.MARK
    if type(value) in (str, int) and len(plain := str(value)) <= _LONGEST_NUMBER and DIGITS.search(plain):
        named = _mask_text(f"{key[-40:]}: {plain}", kinds)
        return value if named.endswith(f": {plain}") else named.partition(f"{key[-40:]}: ")[2] or named
    return mask(value, kinds)


def _mask_text(text: str, kinds: Collection[str]) -> str:
    lower, (rules, hints, in_prose) = text.lower(), _chosen(tuple(kinds))
    hints = in_prose if text.isascii() and "_" not in text else hints
    held, digits = {hint for hint in hints if hint in lower}, DIGITS.search(text)
    for rule in rules if held or digits else ():
        if not held.isdisjoint(rule.hints) if rule.hints else digits:
            text = rule.apply(text)
    return text


def _mask_escaped(text: str, kinds: Collection[str]) -> str:
    """JSON often spells Chinese as escapes. Each character that stays is spelled as it was."""
    spelling: dict[int, str] = {}

    def plain(escape: re.Match[str]) -> str:
        spelling[code := int(escape[1], 16)] = escape[0]
        return chr(code)

    unescaped = _ESCAPE.sub(plain, text)
    return text if (done := _mask_text(unescaped, kinds)) == unescaped else done.translate(spelling)
