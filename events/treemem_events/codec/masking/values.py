"""Applies the masking rules to a text, or to every text and number within a JSON value."""

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeVar

from treemem_events.codec.masking import commands, contacts, credentials, form_fields, numbers, prose
from treemem_events.codec.masking.rule import MAX_KEY_CHARS, MaskingRule

T = TypeVar("T")

# The rules for each kind that `TREEMEM_MASK` can name, in the order in which they are applied.
_RULES: dict[str, list[MaskingRule]] = {
    "credentials": [*credentials.RULES, *commands.RULES, *form_fields.RULES, *prose.RULES],
    "national_ids": numbers.NATIONAL_IDS,
    "cards": numbers.CARDS,
    "emails": contacts.EMAILS,
    "phones": contacts.PHONES,
}
# A smaller integer has too few digits to be a secret, unless its key says that it is one.
_MIN_SECRET_INTEGER = 10**10
_MAX_NUMBER_CHARS = 30
_MAX_PASSES = 8
_FOUR_DIGITS = re.compile(r"\d\d\d\d")
# A JSON escape, perhaps escaped again, of a character that is neither ASCII nor half of a surrogate pair.
_UNICODE_ESCAPE = re.compile(r"\\{1,8}u(?!00[0-7]|[dD][89a-fA-F])([0-9a-fA-F]{4})")


def mask(value: Any, kinds: Collection[str]) -> Any:
    """Returns a JSON value with each secret of these kinds replaced by a marker, such as "[masked card]".

    Masking the result again changes nothing, unless more than eight secrets were joined with no gap.
    """
    match value:
        case str():
            if "\\" in value and _UNICODE_ESCAPE.search(value):
                return _mask_escaped_text(value, kinds)
            return _mask_text(value, kinds)
        case int() if abs(value) >= _MIN_SECRET_INTEGER:
            masked = _mask_text(str(value), kinds)
            return value if masked == str(value) else masked
        case list() | tuple():
            if "credentials" in kinds and all(isinstance(item, str) for item in value):
                value = _until_stable(commands.mask_words, list(value))
            return [mask(item, kinds) for item in value]
        case dict():
            return _mask_object(value, kinds)
    return value


def _mask_object(entries: dict[str, Any], kinds: Collection[str]) -> dict[str, Any]:
    """Masks each entry of an object, and the text that the object has for a password field."""
    masked = {key: _mask_entry(key, item, kinds) for key, item in entries.items()}
    if "credentials" in kinds:
        masked |= {key: credentials.MARKER for key in masked if form_fields.is_typed_password(key, masked)}
    return masked


def _mask_entry(key: str, value: Any, kinds: Collection[str]) -> Any:
    """Masks the value of an object's entry. Its key, such as "password" or "ssn", may show what it is."""
    if type(value) in (str, int):
        masked = _until_stable(lambda scalar: _mask_scalar_entry(key, scalar, kinds), value)
    else:
        masked = mask(value, kinds)
    if "credentials" in kinds and credentials.is_secret_entry(key, [value, masked]):
        return credentials.MARKER
    return masked


def _mask_scalar_entry(key: str, value: str | int, kinds: Collection[str]) -> Any:
    """Masks a text or an integer. One that could be an ID or a card is read with its key as its label."""
    text = str(value)
    if len(text) > _MAX_NUMBER_CHARS or not _FOUR_DIGITS.search(text):
        return mask(value, kinds)
    label = f"{key[-MAX_KEY_CHARS:]}: "
    masked = _mask_text(label + text, kinds)
    return value if masked.endswith(f": {text}") else masked.partition(label)[2] or masked


def _mask_escaped_text(text: str, kinds: Collection[str]) -> str:
    """Masks a text that spells characters as JSON escapes, as is common for Chinese.

    The characters that remain are escaped again as they were.
    """
    escapes: dict[int, str] = {}

    def unescape(escape: re.Match[str]) -> str:
        code = int(escape[1], 16)
        escapes[code] = escape[0]
        return chr(code)

    unescaped = _UNICODE_ESCAPE.sub(unescape, text)
    masked = _mask_text(unescaped, kinds)
    return text if masked == unescaped else masked.translate(escapes)


def _mask_text(text: str, kinds: Collection[str]) -> str:
    return _until_stable(lambda current: _apply_rules(current, kinds), text)


def _until_stable(mask_once: Callable[[T], T], value: T) -> T:
    """Masks until nothing changes, since masking one secret can expose another that it touched.

    The number of passes is bounded, to keep the time linear.
    """
    for _ in range(_MAX_PASSES):
        masked = mask_once(value)
        if masked == value:
            break
        value = masked
    return value


def _apply_rules(text: str, kinds: Collection[str]) -> str:
    """Applies once each rule that could match. Most texts contain no cue, and so are never searched."""
    rules, all_cues, prose_cues = _rules_and_cues(tuple(kinds))
    lower = text.lower()
    cues = prose_cues if text.isascii() and "_" not in text else all_cues
    present_cues = {cue for cue in cues if cue in lower}
    has_four_digits = bool(_FOUR_DIGITS.search(text))
    if present_cues or has_four_digits:
        for rule in rules:
            could_match = not present_cues.isdisjoint(rule.cues) if rule.cues else has_four_digits
            if could_match:
                text = rule.apply(text)
    return text


@cache
def _rules_and_cues(kinds: tuple[str, ...]) -> tuple[list[MaskingRule], set[str], set[str]]:
    """Returns the rules of these kinds, all of their cues, and the cues that plain English could contain.

    The cache has an entry for each choice of the five kinds.
    It saves a quarter of the time to encode a short event.
    """
    rules = [rule for kind, kind_rules in _RULES.items() if kind in kinds for rule in kind_rules]
    cues = {cue for rule in rules for cue in rule.cues}
    return rules, cues, {cue for cue in cues if cue.isascii() and "_" not in cue}
