"""Finds what a user states plainly, with no model. What is in doubt is left: the turn stays searchable."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import Protocol

from treemem_core.languages import dating
from treemem_core.languages.assertions import OCCASIONS, Assertion, Clause, Reading, Trait, Words, relation
from treemem_core.languages.chinese import rules as chinese
from treemem_core.languages.dates import Period
from treemem_core.languages.english import rules as english
from treemem_core.languages.passages import sentences
from treemem_core.languages.terms import has_content_words, normalize
from treemem_core.languages.tokens import is_chinese
from treemem_core.tree.state import NodeState

__all__ = [
    "Assertion",
    "Trait",
    "asks_to_remember",
    "assertion_in",
    "assertion_or_note",
    "assertions",
    "relation",
    "with_absolute_dates",
]

# A statement is short, and a turn has few. The bounds also keep a huge text from holding up a worker.
_LONGEST_CLAUSE, _LONGEST_SENTENCE, _LONGEST_TEXT, _MOST = 200, 1000, 100_000, 50
_NOT_THEIR_WORDS = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|[\"“「『][^\"“”「」『』\n]{0,300}(?:\b(?:I|[Mm]y)\b"
    r"|我)[^\"“”「」『』]{0,300}[\"”」』]",
    re.DOTALL | re.MULTILINE,
)
_NUMBER, _PREPOSITION = re.compile(r"[0-9]+(?:[.,][0-9]+)*[kK万千]?"), re.compile("(?:at|on|in) ")
_IN_LOWER_CASE = re.compile(r"[a-z'’]+ ")
_ASKING = ("remember", "mind", "forget", "note", "记", "忘")
_SPACES = re.compile(r"[^\S\n]+")
_EXACT = re.compile(r"[$€£¥%]|(?<![\w-])[-−][0-9]+|\b(?=[0-9]*[A-Za-z]+[0-9])[A-Za-z0-9]+", re.ASCII)
_IN_ORDER = re.compile(r"(?:(?<![\w-])[-−])?[$€£¥]?\w+(?:[.,:][0-9]+)*%?")
_FROM_TO = re.compile(r"\bfrom\b.+\bto\b|从.+到", re.IGNORECASE)
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Ave|No|vs|e\.g|i\.e)\.\s$")
_TRAILING = re.compile(r"(?:\s|[\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]|[:;]-?[()D])+$")


class Language(Protocol):
    def clauses(self, sentence: str) -> Iterator[Clause]: ...
    def corrects(self, sentence: str) -> bool: ...
    def amended(self, clause: Clause) -> str | None: ...
    def read(self, text: str, today: date) -> Reading | None: ...
    def tense(self, text: str, today: date) -> str | None: ...
    def shape_of(self, value: str, today: date) -> str: ...
    def words(self, value: str) -> Words: ...
    def spell(self, before: str, period: Period) -> str: ...


def asks_to_remember(text: str) -> bool:
    if not any(map(text[:_LONGEST_SENTENCE].lower().__contains__, _ASKING)):
        return False
    sample = _SPACES.sub(" ", text[:_LONGEST_SENTENCE])
    return bool(english.ASKS_TO_REMEMBER.search(sample) or chinese.ASKS_TO_REMEMBER.search(sample))


def with_absolute_dates(text: str, said: datetime) -> str:
    """With dates in the place of relative times."""
    return dating.with_absolute_dates(text, said.date(), _language(text).spell)


def assertions(
    text: str, said: datetime, speaker: str | None = None, before: Callable[[], str] = str
) -> list[Assertion]:
    """`before` gives the same speaker's previous turn, which "make that 800" corrects."""
    found: list[Assertion] = []
    for language, clause in _clauses(text):
        if len(found) >= _MOST:
            break
        if clause.asked:
            found += _asked(language, clause, said, speaker)
        elif one := _assertion(language, clause, said, speaker):
            found.append(one)
        elif value := language.amended(clause):
            earlier = found or assertions(before(), said, speaker)
            found += filter(None, [_amendment(value, earlier, said, speaker)])
    return found


def assertion_of(text: str, said: datetime, speaker: str | None = None) -> Assertion | None:
    """What a text says, if it is one plain statement."""
    found = list(_clauses(text)) if len(text) <= _LONGEST_CLAUSE else []
    return _assertion(*found[0], said, speaker) if len(found) == 1 else None


def assertion_or_note(text: str, said: datetime, speaker: str | None = None) -> Assertion:
    """What a text says that is known to be worth keeping. If the rules cannot read it, it can only repeat."""
    found = _asked(_language(text), Clause(text, asked=True), said, speaker)
    if len(found) == 1:
        return found[0]
    value, subject = frozenset([normalize(text)]), normalize(speaker or "")
    return Assertion(
        text, "fact", subject, "note", value, frozenset(), "", frozenset(), Trait.TASK_SCOPED, said
    )


def assertion_in(node: NodeState) -> Assertion | None:
    """What a stored memory says, if it is of a kind that can be repeated or superseded."""
    if not node.content or node.type not in ("fact", "preference", "constraint", "goal"):
        return None
    given = node.content.get("text", ""), node.last_said, node.content.get("speaker")
    return assertion_or_note(*given) if node.is_extracted else assertion_of(*given)


def _language(text: str) -> Language:
    if not text.isascii() and (is_chinese([text]) or text.startswith("我")):
        return chinese
    return english


def _clauses(text: str) -> Iterator[tuple[Language, Clause]]:
    text = _NOT_THEIR_WORDS.sub("\n", text[:_LONGEST_TEXT])
    if english.FICTION.search(text) or chinese.FICTION.search(text):
        return
    sentence, corrects = "", False
    for start, stop in sentences(text):
        sentence += text[start:stop]
        if _TITLE.search(sentence) and stop < len(text):
            continue
        sentence, whole = "", _TRAILING.sub("", " ".join(sentence.split())[: _LONGEST_SENTENCE + 1])
        if len(whole) > _LONGEST_SENTENCE:
            continue
        language = _language(whole)
        found = list(language.clauses(whole))
        for clause in found:
            yield language, clause._replace(traits=clause.traits | Trait.CHANGE) if corrects else clause
        # "Sorry, my mistake." makes a correction of the next sentence.
        corrects = not found and language.corrects(whole)
        if whole.endswith((":", "：")) and not corrects and not asks_to_remember(whole):
            return  # what is introduced so is pasted


def _asked(language: Language, clause: Clause, said: datetime, speaker: str | None) -> list[Assertion]:
    """Several plain statements are kept apart. Anything else is kept whole, so that none of it is lost."""
    parts = [part._replace(traits=part.traits | clause.traits) for part in language.clauses(clause.text)]
    each = [_assertion(language, part._replace(asked=False), said, speaker) for part in parts]
    plain = [one for one in each if one]
    if plain and len(plain) == len(each):
        return plain
    if not (whole := _assertion(language, clause, said, speaker)):
        return []
    return [replace(plain[0], text=whole.text) if plain else whole]


def _assertion(language: Language, clause: Clause, said: datetime, speaker: str | None) -> Assertion | None:
    today = said.date()
    if len(clause.text) > _LONGEST_CLAUSE and not clause.asked:
        return None
    text = dating.with_absolute_dates(clause.text, today, language.spell)
    tense = language.tense(text, today)
    if tense:
        text = dating.with_weekday(text, today, tense == "ahead", language.spell)
    reading = language.read(text, today) if len(text) <= 2 * _LONGEST_CLAUSE else None
    period = dating.period_of(text, today, ahead=tense == "ahead" or bool(reading and reading.type == "goal"))
    at, expires_at, now = said, None, today.toordinal()

    if period and not (reading and dating.period_of(reading.value, today, ahead=False)):
        news = bool(
            reading and (Trait.CHANGE in reading.traits or tense == "past" or reading.attribute == "is")
        )
        if reading and reading.type == "goal":
            expires_at = dating.midnight(period.end + 1)
        elif period.first > now or (tense == "ahead" and period.end > now and not news):
            reading = _occasion("plan", text) if tense == "ahead" else None
            expires_at = dating.midnight(period.end + 1)  # a day late, for those west of UTC
        else:
            if not news and not (reading and period.end - period.first > 1):  # or else it held for a day
                reading = _occasion("event", text) if tense == "past" else None
            at = said if period.first == now else dating.midnight(period.first)
    elif (
        period and reading and not period.yearly and period.end > now and Trait.TASK_SCOPED in reading.traits
    ):
        expires_at = dating.midnight(period.end + 1) if reading.type == "fact" else None

    if not reading and clause.asked and has_content_words(text):
        reading = _occasion("note", text)
    if not reading:
        return None
    if (
        reading.subject.startswith(("my ", "our ", "我"))
        and Trait.CHANGE not in reading.traits | clause.traits
    ):
        reading = reading._replace(traits=reading.traits | Trait.ADDED)  # "my friend" may be another one
    return Assertion(
        text=text[:1].upper() + text[1:] if _IN_LOWER_CASE.match(text) else text,
        type=reading.type,
        subject=reading.subject or normalize(speaker or ""),
        attribute=reading.attribute,
        value=_words(language, reading, today),
        marks=frozenset(_EXACT.findall(reading.value)),
        old=language.words(dating.canonical(reading.old, today)),
        about=language.words(reading.about),
        shape=reading.shape,
        traits=reading.traits | clause.traits,
        at=at,
        expires_at=expires_at,
    )


def _words(language: Language, reading: Reading, today: date) -> Words:
    """Where the rules do not know who does what to whom, the order of the words is all that tells."""
    value = dating.canonical(reading.value, today)
    if reading.attribute not in OCCASIONS and not _FROM_TO.search(value):
        return language.words(value)
    tokens = [
        t.lower() if t.isalpha() else t for t in _IN_ORDER.findall(value) if t.lower() not in ("a", "the")
    ]
    return language.words(value) | {" ".join(tokens)}


def _occasion(kind: str, text: str) -> Reading:
    if kind == "event":
        return Reading("", kind, "fact", text, "", Trait.NONE)
    return Reading("", kind, "goal" if kind == "plan" else "fact", text, "", Trait.TASK_SCOPED)


def _amendment(value: str, earlier: list[Assertion], said: datetime, speaker: str | None) -> Assertion | None:
    """The one earlier statement that has a value of this shape, with this value in its place."""
    language, today = _language(earlier[0].text if earlier else value), said.date()
    shape = language.shape_of(value, today)
    for one in earlier if len(earlier) == 1 else [one for one in earlier if one.shape == shape][-1:]:
        old, new = _value_in(one.text, today) if one.shape == shape else "", value
        numbers = [_NUMBER.findall(text) for text in (one.text, value)]
        if (
            shape == "number"
            and [*map(len, numbers)] == [1, 1]
            and not dating.period_of(one.text, today, True)
        ):
            (old,), (new,) = numbers  # and the unit stays, whether or not it is said again
        elif (lead := _PREPOSITION.match(old)) and not _PREPOSITION.match(new):
            new = lead[0] + new
        if shape and old and old in one.text:
            start, _, end = one.text.rpartition(old)
            if found := assertion_of(start + new + end, said, speaker):
                return replace(found, old=one.value, traits=found.traits | Trait.CHANGE)
    return None


def _value_in(text: str, today: date) -> str:
    reading = _language(text).read(text, today)
    return reading.value if reading else ""
