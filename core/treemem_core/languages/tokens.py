"""Estimates how many tokens of a prompt a text takes, and whether a text is Chinese."""

import math
import re
from collections.abc import Iterable

_SAMPLE_CHARS = 200
_HAN = re.compile(r"[\u3400-\u9fff\U00020000-\U0002ffff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_ENGLISH_WORD = re.compile(r"[A-Za-z]{2,}")
# Roughly where a tokenizer splits: a word, up to three digits, white space, or any other single character.
_PIECE = re.compile(r"[A-Za-z]+ ?|[0-9]{1,3}|\s+|.", re.DOTALL)


def count_tokens(text: str) -> int:
    """Returns an estimate of the tokens in a text, which needs no vocabulary and errs on the high side.

    Four ASCII characters count as one token, a Chinese character as 1.5, and an emoji as 3.
    """
    total = 0.0
    for piece in _PIECE.findall(text):
        if piece.isascii():
            total += max(1.0, len(piece) / 4)
        else:
            total += 3 if piece > "\uffff" else 1.5
    return math.ceil(total)


def is_chinese(texts: Iterable[str]) -> bool:
    """Returns whether the texts begin with at least as many Chinese words as English ones.

    A Chinese word is taken to be two characters. Japanese is told apart by its kana.
    """
    sample = " ".join(text[:_SAMPLE_CHARS] for text in texts)
    han_count = len(_HAN.findall(sample))
    return han_count > 4 * len(_KANA.findall(sample)) and han_count / 2 >= len(_ENGLISH_WORD.findall(sample))


def clip(text: str, max_tokens: int) -> str:
    """Returns the text if it fits in `max_tokens`, and otherwise a beginning that fits, ending in "…"."""
    # Four characters never count as less than a token, so nothing past this point could fit.
    head = text[: 4 * max_tokens + 4]
    if head == text and count_tokens(text) <= max_tokens:
        return text
    while head and (needed := count_tokens(head) + 2) > max_tokens:  # the ellipsis takes two
        head = head[: min(len(head) - 1, len(head) * max_tokens // needed)]
    return head + "…"
