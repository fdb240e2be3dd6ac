"""Finds the statements that a user makes in plain words, with patterns and no model.

A turn is split into sentences and clauses, a language's rules parse each clause, and the dates in it decide
when it holds. A doubtful clause is skipped, which loses little, since the turn itself stays searchable.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import Protocol

from treemem_core.languages import dates, statement_dates
from treemem_core.languages.assertions import Assertion, Clause, ParsedClause, Tense, Trait, Words
from treemem_core.languages.chinese import date_phrases as chinese_dates
from treemem_core.languages.chinese import rules as chinese
from treemem_core.languages.date_context import DatePhrases
from treemem_core.languages.english import date_phrases as english_dates
from treemem_core.languages.english import rules as english
from treemem_core.languages.own_words import own_words
from treemem_core.languages.passages import sentences
from treemem_core.languages.statement_dates import first_period, with_canonical_dates
from treemem_core.languages.terms import has_content_words, normalize
from treemem_core.languages.timing import is_standing_state, place_clause, place_statement, unstructured
from treemem_core.languages.tokens import is_chinese

# A statement is short, and a turn has few. These bounds also cap the time that the patterns can take.
_MAX_CLAUSE_CHARS = 200
_MAX_SENTENCE_CHARS = 1000
_MAX_TEXT_CHARS = 100_000
_MAX_ASSERTIONS = 50

# Where `own_words` has blanked something, it ends the sentence.
_BLANKED = re.compile(" {3,}")
# An abbreviation whose full stop does not end the sentence.
_ABBREVIATION = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Ave|No|vs|e\.g|i\.e)\.\s$")
_TRAILING_EMOJI = re.compile(r"(?:\s|[\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]|[:;]-?[()D])+$")
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*[kK万千]?")
_PREPOSITION = re.compile("(?:at|on|in) ")
_LOWER_CASE_WORD = re.compile(r"[a-z'’]+ ")
_SPACES = re.compile(r"[^\S\n]+")
# A text that contains none of these cannot ask to have something remembered.
_REMEMBER_CUES = ("remember", "mind", "forget", "note", "记", "忘")
# A currency, a percent sign, a negative number, or an identifier that mixes letters and digits.
_EXACT_TOKEN = re.compile(r"[$€£¥%]|(?<![\w-])[-−][0-9]+|\b(?=[0-9]*[A-Za-z]+[0-9])[A-Za-z0-9]+", re.ASCII)
# What the patterns leave out of a value, though another statement without it says something else.
_COUNT_OR_ONLY = re.compile(r"\bonly\b|(?<=有)[两三四五六七八九十](?=[个只条位辆套])")
_WORD_OR_AMOUNT = re.compile(r"(?:(?<![\w-])[-−])?[$€£¥]?\w+(?:[.,:][0-9]+)*%?")
_FROM_TO = re.compile(r"\bfrom\b.+\bto\b|从.+到", re.IGNORECASE)


class Language(Protocol):
    """What the rules of one language provide. `english.rules` and `chinese.rules` implement it as modules."""

    def split_clauses(self, sentence: str) -> Iterator[Clause]: ...
    def announces_correction(self, sentence: str) -> bool: ...
    def corrected_value(self, clause: Clause) -> str | None: ...
    def parse(self, text: str, today: date) -> ParsedClause | None: ...
    def tense_of(self, text: str, today: date) -> Tense | None: ...
    def shape_of(self, value: str, today: date) -> str: ...
    def value_words(self, value: str) -> Words: ...
    def asks_for_one_answer(self, sentence: str) -> bool: ...
    def is_standing_order(self, clause: str) -> bool: ...


def asks_to_remember(text: str) -> bool:
    """Returns whether the beginning of a text asks to have something remembered."""
    head = text[:_MAX_SENTENCE_CHARS]
    if not any(map(head.lower().__contains__, _REMEMBER_CUES)):
        return False
    head = _SPACES.sub(" ", head)
    return bool(english.ASKS_TO_REMEMBER.search(head) or chinese.ASKS_TO_REMEMBER.search(head))


def with_absolute_dates(text: str, said_at: datetime) -> str:
    """Returns the text with dates, written in its own language, in place of times such as "yesterday"."""
    return statement_dates.with_absolute_dates(text, said_at.date(), _date_phrases(_language_of(text)))


def place_in_time(text: str, said_at: datetime) -> tuple[str, datetime, datetime | None]:
    """Returns a statement with absolute dates, the time at which it became true, and when it expires.

    The statement is already known to be worth keeping, and need not have a form that the rules know.
    """
    language, today = _language_of(text), said_at.date()
    phrases = _date_phrases(language)
    if not (phrases.lone_weekday(text) or dates.mentions(text, today)):
        return text, said_at, None
    text, parsed = _read(language, text, today, phrases.marked_tense)
    return text, *place_statement(parsed, text, said_at, phrases)


def assertions(
    text: str, said_at: datetime, speaker: str | None = None, before: Callable[[], str] | None = None
) -> list[Assertion]:
    """Returns the statements that a turn makes, in order.

    `before` returns the same speaker's previous turn. It is called, once, only if this turn opens with a bare
    correction such as "make that 800".
    """
    results: list[Assertion] = []
    previous: list[Assertion] | None = None
    for language, clause in _clauses(text):
        if len(results) >= _MAX_ASSERTIONS:
            break
        if clause.requested:
            results += _requested_assertions(language, clause, said_at, speaker)
        elif assertion := _assertion(language, clause, said_at, speaker):
            results.append(assertion)
        elif value := language.corrected_value(clause):
            if before and not results and previous is None:
                previous = assertions(before(), said_at, speaker)
            if correction := _correction(value, results or previous or [], said_at, speaker):
                results.append(correction)
    return results


def assertion_of(text: str, said_at: datetime, speaker: str | None = None) -> Assertion | None:
    """Returns what a text says if it is exactly one plain statement, and otherwise None."""
    clauses = list(_clauses(text)) if len(text) <= _MAX_CLAUSE_CHARS else []
    return _assertion(*clauses[0], said_at, speaker) if len(clauses) == 1 else None


def assertion_or_note(text: str, said_at: datetime, speaker: str | None = None) -> Assertion:
    """Returns what a text says, when the text is already known to be worth keeping.

    A text that the rules cannot parse becomes a note, which can repeat another note but replaces nothing.
    """
    results = _requested_assertions(_language_of(text), Clause(text, requested=True), said_at, speaker)
    if len(results) == 1:
        return results[0]
    value, subject = frozenset([normalize(text)]), normalize(speaker or "")
    return Assertion(
        text, "fact", subject, "note", value, frozenset(), "", frozenset(), Trait.TASK_SCOPED, said_at
    )


def _language_of(text: str) -> Language:
    if not text.isascii() and (is_chinese([text]) or text.startswith("我")):
        return chinese
    return english


def _date_phrases(language: Language) -> DatePhrases:
    if language is chinese:
        return chinese_dates
    return english_dates


def _read(
    language: Language, text: str, today: date, tense_of: Callable[[str], Tense | None]
) -> tuple[str, ParsedClause | None]:
    """Returns a clause with absolute dates, and its parts if it has a form that the rules know."""

    def parse(clause: str) -> ParsedClause | None:
        # Written-out dates make a clause longer, so the bound is twice as high here.
        return language.parse(clause, today) if len(clause) <= 2 * _MAX_CLAUSE_CHARS else None

    phrases = _date_phrases(language)
    nowadays = phrases.with_today_as_nowadays(text)
    has_today = nowadays != text
    text = statement_dates.with_absolute_dates(text, today, phrases)
    parsed = parse(text)
    if has_today and parsed and is_standing_state(parsed, today) and not tense_of(text):
        return statement_dates.with_absolute_dates(nowadays, today, phrases), parsed
    if not phrases.lone_weekday(text):
        return text, parsed
    # A limit for an occasion looks ahead, as in "my budget for Saturday is 500".
    is_limit = parsed and parsed.type == "constraint" and parsed.shape == "number"
    tense: Tense | None = "future" if is_limit else tense_of(text)
    if tense:
        text = statement_dates.with_weekday_as_date(text, today, tense, phrases)
    return text, parse(text)


def _clauses(text: str) -> Iterator[tuple[Language, Clause]]:
    """Yields the clauses that the speaker says in earnest and in their own words, each with its language."""
    text = text[:_MAX_TEXT_CHARS]
    if (own := own_words(text)) != text:
        text = _BLANKED.sub("\n", own)
    if english.FICTION.search(text) or chinese.FICTION.search(text):
        return
    is_correction = False
    tidy = [(_language_of(sentence), sentence) for sentence in _tidy_sentences(text)]
    for_one_answer = any(language.asks_for_one_answer(sentence) for language, sentence in tidy)
    for language, sentence in tidy:
        clauses = list(language.split_clauses(sentence))
        for clause in clauses:
            if for_one_answer and not (clause.requested or language.is_standing_order(clause.text)):
                clause = clause._replace(within_request=True)
            yield language, clause._replace(traits=clause.traits | Trait.CHANGE) if is_correction else clause
        # "Sorry, my mistake." makes a correction of the next sentence.
        is_correction = not clauses and language.announces_correction(sentence)
        if sentence.endswith((":", "：")) and not is_correction and not asks_to_remember(sentence):
            return  # what a colon introduces is pasted text


def _tidy_sentences(text: str) -> Iterator[str]:
    """Yields each sentence with single spaces and no emoji at its end. An overlong sentence is skipped."""
    start = 0
    for _, stop in sentences(text):
        if stop < len(text) and _ABBREVIATION.search(text, max(start, stop - len("Prof.\r\n")), stop):
            continue
        sentence = _TRAILING_EMOJI.sub("", " ".join(text[start:stop].split())[: _MAX_SENTENCE_CHARS + 1])
        start = stop
        if len(sentence) <= _MAX_SENTENCE_CHARS:
            yield sentence


def _requested_assertions(
    language: Language, clause: Clause, said_at: datetime, speaker: str | None
) -> list[Assertion]:
    """Returns the assertions for what the user asked to have remembered.

    Several plain statements give one assertion each. Anything else is kept whole, so that none of it is lost.
    """
    parts = language.split_clauses(clause.text) if len(clause.text) <= _MAX_SENTENCE_CHARS else ()
    results = [
        _assertion(language, Clause(p.text, p.traits | clause.traits), said_at, speaker) for p in parts
    ]
    plain = [assertion for assertion in results if assertion]
    if plain and len(plain) == len(results):
        return plain
    whole = _assertion(language, clause, said_at, speaker)
    if not whole:
        return []
    return [replace(plain[0], text=whole.text) if plain else whole]


def _assertion(
    language: Language, clause: Clause, said_at: datetime, speaker: str | None
) -> Assertion | None:
    """Returns what one clause states, or None if it states nothing worth keeping."""
    if len(clause.text) > _MAX_CLAUSE_CHARS and not clause.requested:
        return None
    today = said_at.date()
    text, parsed = _read(language, clause.text, today, lambda text: language.tense_of(text, today))
    tense = language.tense_of(text, today)
    parsed, at, expires_at = place_clause(parsed, text, tense, said_at, _date_phrases(language))
    if not parsed and clause.requested and has_content_words(text):
        parsed = unstructured("note", text)
    if not parsed:
        return None
    traits = parsed.traits | clause.traits
    if clause.within_request and parsed.attribute == "order":
        traits |= Trait.ONLY_IN_A_TASK
    if parsed.subject.startswith(("my ", "our ", "我")) and Trait.CHANGE not in traits:
        traits |= Trait.ADDITION  # "my friend" may be another friend than last time
    return Assertion(
        text=text[:1].upper() + text[1:] if _LOWER_CASE_WORD.match(text) else text,
        type=parsed.type,
        subject=parsed.subject or normalize(speaker or ""),
        attribute=parsed.attribute,
        value=_comparable_value(language, parsed, today),
        exact_tokens=frozenset([*_EXACT_TOKEN.findall(parsed.value), *_COUNT_OR_ONLY.findall(text)]),
        old=language.value_words(with_canonical_dates(parsed.old, today)),
        about=language.value_words(parsed.about),
        shape=parsed.shape,
        traits=traits,
        at=at,
        expires_at=expires_at,
    )


def _comparable_value(language: Language, parsed: ParsedClause, today: date) -> Words:
    """Returns the words by which a value is compared with others.

    Where the rules do not know who does what to whom, or the value says "from A to B", the order of the words
    matters. The whole sequence is then added as one more word.
    """
    value = with_canonical_dates(parsed.value, today)
    if parsed.is_structured and not _FROM_TO.search(value):
        return language.value_words(value)
    words = [word for word in _WORD_OR_AMOUNT.findall(value) if word.lower() not in ("a", "the")]
    return language.value_words(value) | {
        " ".join(word.lower() if word.isalpha() else word for word in words)
    }


def _correction(
    value: str, earlier: list[Assertion], said_at: datetime, speaker: str | None
) -> Assertion | None:
    """Applies a bare correction, such as "make that 800", to one of the `earlier` statements.

    Returns the only earlier statement, or else the last whose value has the same shape, with the new value.
    """
    if not earlier:
        return None
    today = said_at.date()
    shape = _language_of(earlier[0].text).shape_of(value, today)
    candidates = earlier if len(earlier) == 1 else [other for other in earlier if other.shape == shape]
    if not (shape and candidates):
        return None
    target = candidates[-1]
    parsed = _language_of(target.text).parse(target.text, today) if target.shape == shape else None
    old, new = parsed.value if parsed else "", value
    old_numbers, new_numbers = _NUMBER.findall(target.text), _NUMBER.findall(value)
    one_number_each = shape == "number" and len(old_numbers) == len(new_numbers) == 1
    if one_number_each and not first_period(target.text, today, future=True):
        old, new = old_numbers[0], new_numbers[0]  # the unit stays, whether or not it is said again
    elif (preposition := _PREPOSITION.match(old)) and not _PREPOSITION.match(new):
        new = preposition[0] + new
    if not old or old not in target.text:
        return None
    head, _, tail = target.text.rpartition(old)
    corrected = assertion_of(head + new + tail, said_at, speaker)
    return corrected and replace(corrected, old=target.value, traits=corrected.traits | Trait.CHANGE)
