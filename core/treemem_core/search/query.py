"""Parses a query into its subject, its search terms, and the speakers and times that it names."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from treemem_core.languages import dates
from treemem_core.languages.chinese.simplify import simplify
from treemem_core.languages.inflections import foreign_stems
from treemem_core.languages.lexicon import STOP_WORDS
from treemem_core.languages.names import name_terms, names_in
from treemem_core.languages.numbers import number_terms
from treemem_core.languages.periods import Period
from treemem_core.languages.terms import UNSPACED, has_content_words, normalize, query_terms, terms
from treemem_core.languages.transliteration import spelling_terms

# A letter or digit of a script that puts spaces between words. In Chinese, a name may begin anywhere.
_LETTER = rf"[^\W{UNSPACED}]"
_INSIDE_A_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}")
_POSSESSIVE = re.compile(rf"(?<={_LETTER})['’]s(?!{_LETTER})")
# Words that ask about any activity at all, as in "what happened yesterday?".
_ANY_ACTIVITY = re.compile(
    r"\b(?:happen(?:ed)?|(?:get|got) up to|go on|went on|done|anything)\b|[做干忙]了?|发生了?|事情?|啥|哪?些",
    re.IGNORECASE,
)
# In "my boss's husband's job" or "where does my boss's husband work", the first role leads on as a name does.
_ROLE_WITH_A_ROLE = re.compile(
    r"\bmy ([a-z]{2,20})['’]s [a-z]{2,20}(?:['’]s | [a-z]{3})|我的?([^\W我的]{2,3})的[^\W的]{2,3}[的在住叫]",
    re.IGNORECASE,
)
Span = tuple[int, int]


@dataclass(frozen=True)
class Query:
    """Holds what scoring needs to know of one question.

    Attributes:
        text: The question as it was typed, which may be a node's key or id.
        subject: The text to embed. Speakers' names are left out, or its vector would match every greeting.
        terms: The weight of each search term. Dates and the first speaker's name are not terms.
        other_forms: For a term, its stems in other languages, and its spellings in the other script.
        names: What may be names in it, and any role that it goes on from, such as "boss".
        speakers: The space's speakers that the query names, in the order in which it names them.
        periods: The periods that it asks about.
        looks_ahead: Whether those periods all begin today or later, and the query is not in the past tense.
        is_only_about_a_time: Whether it has no subject but its periods, so that its vector means nothing.
        asks_when: Whether it asks for a time.
    """

    text: str
    subject: str
    terms: dict[str, float]
    other_forms: dict[str, tuple[str, ...]]
    names: list[str]
    speakers: list[str]
    periods: list[Period]
    looks_ahead: bool
    is_only_about_a_time: bool
    asks_when: bool


def parse_query(text: str, speakers: Collection[str], today: date) -> Query:
    """Parses a query. `speakers` are the normalised names of all who have spoken in the space."""
    typed, text = text.strip(), simplify(text)
    date_mentions = dates.mentions(text, today)
    periods = list(dates.periods_asked(text, date_mentions, today))
    without_dates = _blank_out(text, [(mention.start, mention.stop) for mention in date_mentions])
    name_by_speaker = _named_speakers(text, speakers)
    subject, keywords = text, without_dates
    if names := list(name_by_speaker.values()):
        subject = _without_names(text, names)
        # The first name is whom the question is asked of. Any later name is part of what is asked about.
        without_first_name = _without_names(without_dates, names[:1])
        # Alone, or in lower case, a name may as well be an ordinary word, such as "support" or "bill".
        if has_content_words(without_first_name) and not _is_in_lower_case(names[0], text):
            keywords = without_first_name
    all_in_future = all(not period.yearly and period.first >= today.toordinal() for period in periods)
    weights = query_terms(keywords) if has_content_words(keywords) or not date_mentions else {}
    is_only_about_a_time = (
        bool(periods) and not names and not has_content_words(_ANY_ACTIVITY.sub(" ", without_dates))
    )
    if is_only_about_a_time:
        weights = {}
    named = names_in(without_dates)
    return Query(
        text=typed,
        subject=subject if has_content_words(subject) else text,
        terms=dict.fromkeys(number_terms(keywords), 1.0) | weights,
        other_forms=_other_forms(text, named),
        names=[*named, *("".join(role) for role in _ROLE_WITH_A_ROLE.findall(text))],
        speakers=list(name_by_speaker),
        periods=periods,
        looks_ahead=all_in_future and not dates.is_past_tense(text),
        is_only_about_a_time=is_only_about_a_time,
        asks_when=dates.asks_when(text),
    )


def _other_forms(text: str, names: list[str]) -> dict[str, tuple[str, ...]]:
    """Returns, by term, the foreign stems of its word, and how its name is spelt in the other script."""
    forms = {term: stems for word, stems in foreign_stems(text).items() for term in terms(word)}
    for name in names:
        for term in name_terms(name):
            forms[term] = (*forms.get(term, ()), *spelling_terms(name, in_query=True))
    return forms


def _named_speakers(text: str, speakers: Collection[str]) -> dict[str, str]:
    """Maps each speaker whom a text names to the name that it uses, full or first, in order of mention."""
    normalized = normalize(text)
    all_names = {name for speaker in speakers for name in (speaker, speaker.split()[0])}
    # A name that is also a stop word, such as Will, counts only if it is capitalised within the text.
    usable_names = {name for name in all_names if name not in STOP_WORDS or f" {name.title()}" in text}
    spans_by_name = _find_names(normalized, usable_names)
    mentions = []
    for speaker in speakers if spans_by_name else ():
        name = speaker if speaker in spans_by_name else speaker.split()[0]
        if name in spans_by_name:
            first_offset = spans_by_name[name][0][0]
            mentions.append((first_offset, -len(name), speaker, name))
    return {speaker: name for _, _, speaker, name in sorted(mentions)}


def _find_names(text: str, names: set[str]) -> dict[str, list[Span]]:
    """Returns where each name occurs as whole words, with any possessive "'s". Absent names are left out.

    Slices of the text are looked up in the set, so the time does not grow with the number of names.
    """
    lengths = sorted({len(name) for name in names})
    initials = {name[0] for name in names}
    spans: dict[str, list[Span]] = {}
    for start, character in enumerate(text):
        if character not in initials or _INSIDE_A_WORD.match(text, start):
            continue
        for length in lengths:
            stop = start + length
            if stop <= len(text) and text[start:stop] in names and not _INSIDE_A_WORD.match(text, stop):
                possessive = _POSSESSIVE.match(text, stop)
                span = start, possessive.end() if possessive else stop
                spans.setdefault(text[start:stop], []).append(span)
    return spans


def _without_names(text: str, names: list[str]) -> str:
    """Returns the normalised text without these names. Of two that begin together, the first listed goes."""
    normalized = normalize(text)
    spans_by_name = _find_names(normalized, set(names))
    spans = [span for name in dict.fromkeys(names) for span in spans_by_name.get(name, ())]
    return " ".join(_blank_out(normalized, sorted(spans, key=lambda span: span[0])).split())


def _blank_out(text: str, spans: Iterable[Span]) -> str:
    """Replaces each span with a space. Spans come in order, and one that overlaps an earlier is skipped."""
    pieces, position = [], 0
    for start, stop in spans:
        if start >= position:
            pieces.append(text[position:start])
            position = stop
    return " ".join([*pieces, text[position:]])


def _is_in_lower_case(name: str, text: str) -> bool:
    """Returns whether a normalised name occurs in the text as it is, and has letters that have a case."""
    spans = _find_names(text, {name}).get(name)
    return spans is not None and text[slice(*spans[0])].islower()
