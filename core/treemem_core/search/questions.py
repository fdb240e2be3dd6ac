"""Splits a query that asks several things."""

import re
from itertools import filterfalse

from treemem_core.languages.terms import has_content_words

MOST_PARTS = 4
_ASKING = r"(?:what|when|where|which|who|whose|why|how)\b"
_AUXILIARY = r"(?:is|are|was|were|do|does|did|has|have|can|will|should)"
_COURTESY = re.compile(r"(?:thanks|thank you|please|谢谢)?\W*", re.IGNORECASE)
_BREAKS = re.compile(
    rf"[?？;；]\s*(?:(?:and|also)\b,?\s*|还有|另外|以及)?|(?:,? (?:and|also|plus) (?:also )?|, (?={_ASKING}))"
    rf"(?={_ASKING}|{_AUXILIARY} (?:i|we|you|he|she|they|my|our)\b)",
    re.IGNORECASE,
)
_COMMAS = re.compile(r"[，,]\s*(?:还有|另外|以及)?|以及|还有(?!什么|哪|多少|几|谁)")
_ASKS_IN_CHINESE = re.compile(r"什么|哪|谁|多少|多久|几|怎|如何|吗|是否")
_ASKS = re.compile(
    rf"\b{_ASKING}|^{_AUXILIARY}\b|{_ASKS_IN_CHINESE.pattern}",
    re.IGNORECASE,
)


def parts(query: str) -> list[str]:
    """Its questions, if it is a few of them and nothing else. A pasted conversation stays whole."""
    found: list[str] = []
    for piece in filterfalse(_COURTESY.fullmatch, map(str.strip, _BREAKS.split(query))):
        clauses = [clause for clause in _COMMAS.split(piece) if clause]
        found += clauses if clauses and all(map(_ASKS_IN_CHINESE.search, clauses)) else [piece]
    plain = all(_ASKS.search(part) and "\n" not in part and has_content_words(part) for part in found)
    return found if plain and 1 < len(found) <= MOST_PARTS else [query]
