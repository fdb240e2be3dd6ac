"""Summaries that keep every number and identifier of their inputs verbatim."""

import math
from collections import Counter

from treemem_core.extraction.values import values_in
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import terms
from treemem_core.languages.tokens import is_chinese

# Texts that fit in the first are kept whole. Of longer ones, about the second is kept, up to the third.
_WHOLE, _SHARE, _LONGEST, _LONGEST_SENTENCE = 1500, 0.25, 4000, 400


def extractive(lines: list[tuple[str, str]]) -> str:
    """Takes who said each text, and the text. Keeps the sentences that say most that the others do not."""
    found = [
        (number, who, text[start:stop].strip())
        for number, (who, text) in enumerate(lines)
        for start, stop in sentences(text)
    ]
    total = sum(len(sentence) for *_, sentence in found)
    words = [set(terms(sentence[:_LONGEST_SENTENCE])) for *_, sentence in found]
    having = Counter(term for each in words for term in each)

    def worth(index: int) -> float:
        sentence = found[index][2]
        rarity = sum(math.log(1 + len(found) / having[term]) for term in words[index])
        return (rarity + 5 * len(values_in(sentence, names=True))) / math.sqrt(len(sentence) + 20)

    room, kept = max(_WHOLE, min(_SHARE * total, _LONGEST)), {}
    for index in sorted(range(len(found)), key=worth, reverse=True):
        _, who, sentence = found[index]
        if sentence and len(sentence) <= room and (who, sentence) not in kept:
            kept[who, sentence] = index
            room -= len(sentence)
    told: dict[int, list[str]] = {}
    for number, who, sentence in (found[index] for index in sorted(kept.values())):
        told.setdefault(number, [f"{who}:"] if who else []).append(sentence)
    return with_all_values("\n".join(map(" ".join, told.values())), [text for _, text in lines])


def with_all_values(summary: str, texts: list[str]) -> str:
    has = {value.text for value in values_in(summary)}
    wanted = dict.fromkeys(value.text for text in texts for value in values_in(text))
    if not (lacking := [value for value in wanted if value not in has]):
        return summary
    return f"{summary}\n{'另见：' if is_chinese(texts) else 'Also: '}{'; '.join(lacking)}".strip()
