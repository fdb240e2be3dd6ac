"""Recognises a sentence that denies or takes back what was said just before it."""

import re

from treemem_core.languages.passages import sentences

# Words that tell of a reversal, wherever they stand, and words that open an objection.
_REVERSAL = re.compile(
    r"\b(?:in the end|after all|no longer|any ?more|instead|fell through|call(?:ed)? (?:it )?off"
    r"|cancel\w*|stop(?:ped)?|quit|gave (?:it )?up|changed (?:\w+ )?minds?|kidding|joking|jk"
    r"|scratch that|never ?mind)\b|^\W*(?:but|however|actually|no|nope|wait|turns out)\b"
    r"|后来|结果|取消|算了|不用|不再|没成|黄了|改成|改为|停了|戒了|玩笑|^\W*(?:但|不过|可是|其实|不对)",
    re.IGNORECASE,
)
# In a longer sentence, a mere negation is mostly about something else.
_NEGATION = re.compile(r"\b(?:not|never)\b|n['’]t\b|不|没", re.IGNORECASE)
_MAX_DENIAL_BYTES = 40


def is_retraction(sentence: str) -> bool:
    """Returns whether a sentence may take back the one before it, which would then mislead by itself."""
    is_short = len(sentence.encode()) <= _MAX_DENIAL_BYTES
    return bool(_REVERSAL.search(sentence) or (is_short and _NEGATION.search(sentence)))


def has_retraction(text: str) -> bool:
    """Returns whether any sentence of a text may take back an earlier one."""
    return any(start > 0 and is_retraction(text[start:stop]) for start, stop in sentences(text))
