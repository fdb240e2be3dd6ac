"""Estimates how many tokens a text takes, and whether it is Chinese."""

import math
import re
from collections.abc import Iterable

_HAN = re.compile(r"[\u3400-\u9fff\U00020000-\U0002ffff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_WORD = re.compile(r"[A-Za-z]{2,}")
_RUNS = re.compile(r"[A-Za-z]+ ?|[0-9]{1,3}|\s+|.", re.DOTALL)


def count_tokens(text: str) -> int:
    """An estimate that needs no vocabulary, and errs high: Chinese counts 1.5 a character, an emoji 3."""
    total = 0.0
    for run in _RUNS.findall(text):
        total += max(1.0, len(run) / 4) if run.isascii() else 3 if run > "\uffff" else 1.5
    return math.ceil(total)


def is_chinese(texts: Iterable[str]) -> bool:
    """Whether Chinese words, at about two characters each, are as many as English ones."""
    sample = " ".join(text[:200] for text in texts)
    han = len(_HAN.findall(sample))
    return han > 4 * len(_KANA.findall(sample)) and han / 2 >= len(_WORD.findall(sample))


def clip(text: str, tokens: int) -> str:
    # No run of four characters counts less than a token, so nothing past this could fit.
    kept = text[: 4 * tokens + 4]
    if kept == text and count_tokens(text) <= tokens:
        return text
    while kept and (used := count_tokens(kept) + 2) > tokens:
        kept = kept[: min(len(kept) - 1, len(kept) * tokens // used)]
    return kept + "…"
