"""Unicode normalization in linear time."""

import re
import unicodedata
from typing import Literal

# Covers every character that is, or decomposes to, a combining mark. No language stacks this many.
_LONG_RUN_OF_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64})")


def normalize_unicode(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Returns `text` in a Unicode normal form.

    `unicodedata` takes quadratic time to sort a run of combining marks, so a long run is split first.
    """
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN_OF_MARKS.split(text))
