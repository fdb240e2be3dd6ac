"""The masking rules for what an agent types into a password field, which another argument names."""

import re
from typing import Any

from treemem_events.codec.masking.credentials import MARKER, is_placeholder
from treemem_events.codec.masking.rule import MaskingRule

_CUES = ("pass", "pwd", "cvv", "cvc", "密码", "口令")
# "Password field" and "#password" name such a field. "Forgot password" and "password policy" do not.
_FIELD_NAME = (
    r"(?i:(?<!forgot.)(?<!reset.)(?<!忘记)(?:pass(?:word|wd|phrase|code)|pwd|cvv|cvc|密码|口令)"
    r"(?![ _-]?(?!field|input|box|text|entry|confirm|again|(?:for|in|on|of) )[a-z]|提示|规则|策略|长度))"
)
_NAMING_KEY = r"element|selector|locator|xpath|target|field|label|placeholder|name|id|ref|type"
_TYPED_KEY = r"text|value|keys"
_MAX_NAME_CHARS = 200

# The group `quote` is the quotation mark of an object's strings. It is escaped if the object is in a string.
_FIRST_QUOTE = r"(?P<quote>\\?[\"'])"
_CHARACTER = r"(?:(?!(?P=quote))(?:\\.|[^\\\n]))"
_COLON = r"(?P=quote): ?(?P=quote)"
_NAMING_ENTRY = (
    rf"(?:{_NAMING_KEY}){_COLON}(?={_CHARACTER}{{0,{_MAX_NAME_CHARS}}}?{_FIELD_NAME})"
    rf"{_CHARACTER}{{1,{_MAX_NAME_CHARS}}}+"
)
_SECRET = rf"(?P<secret>{_CHARACTER}{{1,400}}+)"
_TYPED_ENTRY = rf"(?:{_TYPED_KEY}){_COLON}{_SECRET}"
_OTHER_ENTRIES = r"(?P=quote)[^{}]{1,300}?(?P=quote)"


def is_typed_password(key: str, entries: dict[str, Any]) -> bool:
    """Returns whether an object's entry is the text for a password field that another entry names."""
    if key not in _TYPED_KEY.split("|") or not isinstance(text := entries[key], str):
        return False
    names = [name for key in _NAMING_KEY.split("|") if isinstance(name := entries.get(key), str)]
    return _is_password(text) and any(re.search(_FIELD_NAME, name[:_MAX_NAME_CHARS]) for name in names)


def _is_password(text: str) -> bool:
    """Returns whether a text is neither a placeholder nor the field's own caption."""
    return bool(text) and not is_placeholder(text) and text.lower() not in ("password", "密码")


RULES = [
    MaskingRule(MARKER, pattern, _CUES, lambda match: _is_password(match["secret"]))
    for pattern in (
        # A tool's arguments, in either order.
        f"{_FIRST_QUOTE}{_NAMING_ENTRY}{_OTHER_ENTRIES}{_TYPED_ENTRY}",
        f"{_FIRST_QUOTE}{_TYPED_ENTRY}{_OTHER_ENTRIES}{_NAMING_ENTRY}",
        # Code that drives a browser: `getByLabel('Password').fill('…')` and `fill('#password', '…')`.
        rf"{_FIELD_NAME}[^()\n]{{0,60}}\)\.(?:fill|type|send_keys|sendKeys)\({_FIRST_QUOTE}{_SECRET}",
        rf"\b(?:fill|type)\([^(),\n]{{0,100}}?{_FIELD_NAME}[^(),\n]{{0,60}}, ?(?:(?:{_TYPED_KEY})=)?"
        rf"{_FIRST_QUOTE}{_SECRET}",
        # An action in words: `Type "…" into the password field`.
        rf"\b(?i:typed?|enter(?:ed)?) {_FIRST_QUOTE}{_SECRET}(?P=quote) in(?:to)? (?:the )?{_FIELD_NAME}",
    )
]
