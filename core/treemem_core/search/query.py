"""What a query asks for: its subject, and the people and times that it names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from treemem_core.languages import dates
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.terms import UNSPACED, has_content_words, normalize, query_terms

_LETTER = rf"[^\W{UNSPACED}]"


@dataclass(frozen=True)
class Query:
    """`subject` lacks the speakers' names, which would pull its vector towards every greeting."""

    subject: str
    terms: dict[str, float]
    speakers: list[str]
    periods: list[dates.Period]
    looks_ahead: bool
    asks_when: bool


def understand(text: str, speakers: Collection[str], today: date) -> Query:
    found = dates.mentions(text, today)
    timeless = text
    for mention in reversed(found):
        timeless = f"{timeless[: mention.start]} {timeless[mention.stop :]}"
    periods = list(dates.periods_asked(text, found, today))
    named = _named(text, speakers)
    subject = _without(text, list(named.values()))
    # A second name is part of what is asked about; the first is whom it is asked of.
    rest = _without(timeless, list(named.values())[:1])
    # Alone, or in lower case, it may as well be an ordinary word, such as "support" or "bill".
    if named and (not has_content_words(rest) or _in_lower_case(named, text)):
        rest = timeless
    return Query(
        subject if has_content_words(subject) else text,
        query_terms(rest) if has_content_words(rest) or not found else {},
        list(named),
        periods,
        all(not p.yearly and p.first >= today.toordinal() for p in periods) and not dates.is_past_tense(text),
        dates.asks_when(text),
    )


def _named(text: str, speakers: Collection[str]) -> dict[str, str]:
    """The speakers that a text names, in full or by first name, in order, with a pattern for each."""
    folded, places = normalize(text), []
    for speaker in speakers:
        for name in dict.fromkeys([speaker, speaker.split()[0]]):
            if name not in folded or (name in STOP_WORDS and f" {name.title()}" not in text):
                continue
            before, after = (rf"(?<!{_LETTER})", rf"(?:['’]s)?(?!{_LETTER})")
            bounds = [
                bound * bool(re.match(_LETTER, end)) for bound, end in ((before, name[0]), (after, name[-1]))
            ]
            pattern = re.escape(name).join(bounds)
            if match := re.search(pattern, folded):
                places.append((match.start(), -len(name), speaker, pattern))
                break
    return {speaker: pattern for *_, speaker, pattern in sorted(places)}


def _without(text: str, patterns: list[str]) -> str:
    return " ".join(re.sub("|".join(patterns), " ", normalize(text)).split()) if patterns else text


def _in_lower_case(named: dict[str, str], text: str) -> bool:
    match = re.search(next(iter(named.values())), text)
    return bool(match and match[0].islower())
