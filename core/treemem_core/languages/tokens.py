"""Estimates how many tokens of a prompt a text takes, and whether a text is Chinese."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from treemem_core.languages.common_words import is_common

_SAMPLE_CHARS = 200
_MAX_TOKEN_LETTERS = 9
_HAN = re.compile(r"[\u3400-\u9fff\U00020000-\U0002ffff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_ENGLISH_WORD = re.compile(r"[A-Za-z]{2,}")
# Roughly where a tokenizer splits: a word or a punctuation mark with the space before it, up to three digits,
# white space, or any other single character.
_PIECE = re.compile(
    r" ?[A-Za-z]{1,40}|'(?:[smtd]|re|ve|ll)\b|[0-9]{1,3}| ?[!-/:-@\[-`{-~]|\s{1,40}|.", re.DOTALL
)


def count_tokens(text: str) -> int:
    """Returns an estimate of the tokens in a text, which needs no tokenizer and errs on the high side.

    A common English word counts as one token, three letters of another word as one, a Chinese character as
    1.5, and an emoji as 3. Four characters never count as less than one token.
    """
    return math.ceil(max(sum(map(_tokens_of_piece, _PIECE.findall(text))), len(text) / 4))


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


@lru_cache(maxsize=50_000)
def _tokens_of_piece(piece: str) -> float:
    if not piece.isascii():
        return 3 if piece > "\uffff" else 1.5
    if not (word := piece.lstrip()).isalpha():
        return max(1.0, len(piece) / 4)
    is_one_token = len(word) > 3 and word[1:].islower() and is_common(word)
    return max(1.0, len(word) / (_MAX_TOKEN_LETTERS if is_one_token else 3))
